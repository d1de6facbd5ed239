"""Serve a fixed series of requests with one vLLM engine, and save their logprobs.

Usage: gdn_engine.py ENGINE_ARGS_JSON RESULT_FILE. An engine does not give back all that it takes, so each
gets a process of its own.
"""

import json
import random
import sys
from itertools import count
from pathlib import Path

from vllm import LLM, SamplingParams

TOP_LOGPROBS = 5
PROBE_LENGTHS = (1, 2, 3)
ANSWER_TOKENS = 4
BYSTANDER_TOKENS = 14

request_ids = count()


def prompt_of(length, seed):
    return random.Random(seed).choices(range(100, 500), k=length)


def top(logprobs):
    return {token: entry.logprob for token, entry in logprobs.items()}


def serve(llm, arrivals):
    """Answer each (step it arrives at, prompt, tokens wanted), stepping the engine by hand."""
    engine = llm.llm_engine
    names = [str(next(request_ids)) for _ in arrivals]
    outputs = {}
    for step in count():
        for name, (arrives, prompt, tokens) in zip(names, arrivals, strict=True):
            if arrives == step:
                sampling = SamplingParams(
                    temperature=0, max_tokens=tokens, logprobs=TOP_LOGPROBS, ignore_eos=True, detokenize=False
                )
                engine.add_request(name, {"prompt_token_ids": prompt}, sampling)
        if engine.has_unfinished_requests():
            outputs.update((output.request_id, output.outputs[0]) for output in engine.step())
        elif len(outputs) == len(names):
            break
    return [
        {"prompt": prompt, "tokens": list(answer.token_ids), "logprobs": list(map(top, answer.logprobs))}
        for (_, prompt, _), answer in zip(arrivals, map(outputs.get, names), strict=True)
    ]


def ask(llm, prompt, tokens=ANSWER_TOKENS):
    return serve(llm, [(0, prompt, tokens)])[0]


def as_one_prompt(llm, answer):
    """The same tokens scored inside a prompt too long to pass for a decode: what the model should say."""
    start, stop = len(answer["prompt"]), len(answer["prompt"]) + len(answer["tokens"])
    prompt = answer["prompt"] + answer["tokens"] + prompt_of(16, seed=0)
    sampling = SamplingParams(temperature=0, max_tokens=1, prompt_logprobs=TOP_LOGPROBS, detokenize=False)
    (output,) = llm.generate({"prompt_token_ids": prompt}, sampling, use_tqdm=False)
    return {**answer, "logprobs": list(map(top, output.prompt_logprobs[start:stop]))}


def dirty_the_cache(llm):
    """Serve more requests than the cache has blocks for, so that every free slot holds someone's state."""
    requests = llm.llm_engine.vllm_config.cache_config.num_gpu_blocks_override // 2
    serve(llm, [(0, prompt_of(12, seed), 2) for seed in range(100, 100 + requests)])


def main(engine_args, result_file):
    llm = LLM(**json.loads(engine_args))
    config = llm.llm_engine.vllm_config
    if not config.model_config.is_hybrid:
        sys.exit(f"{config.model_config.model} is not a hybrid model, so it has no state slots to test.")

    fresh = ask(llm, prompt_of(1, seed=1))
    bystander = prompt_of(9, seed=10)
    alone = ask(llm, bystander, BYSTANDER_TOKENS)
    dirty_the_cache(llm)
    used = {length: ask(llm, prompt_of(length, seed=length)) for length in PROBE_LENGTHS}
    # The first request ends while 1-token prompts arrive at every step. That moves the bystander to another
    # row, so a graph that replays an earlier step's state indices gives it the wrong slot.
    newcomers = [(step, prompt_of(1, seed=20 + step), 1) for step in range(3, 10)]
    _, crowded, *arrived = serve(
        llm, [(0, prompt_of(9, seed=11), 5), (0, bystander, BYSTANDER_TOKENS), *newcomers]
    )

    result = {
        "v2": getattr(config, "use_v2_model_runner", True),
        "full_graphs": config.compilation_config.cudagraph_mode.has_full_cudagraphs(),
        "fresh_and_used": [fresh, used[1]],
        "probes": {length: [answer, as_one_prompt(llm, answer)] for length, answer in used.items()},
        "alone_and_crowded": [alone, crowded],
        "newcomers": [[answer, as_one_prompt(llm, answer)] for answer in arrived],
    }
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
