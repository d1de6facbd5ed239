# A patched vLLM image, for CUDA or ROCm. docs/images.md has the options.
#
#   docker build -t vllm-patched .
#   docker build -t vllm-patched:test --target test .
#   docker run --rm --gpus all --ipc host vllm-patched:test

ARG BASE_IMAGE=vllm/vllm-openai:v0.29.0

# Your own patches: --build-context registry=DIR takes the place of this stage.
FROM scratch AS registry

# A Dockerfile cannot go back to the base's user after `USER root`. So root works in stages of its own, and
# leaves what it changed in a folder that is copied onto a fresh base.
FROM ${BASE_IMAGE} AS patchkit
USER 0:0
ARG PIP_INDEX_URL
COPY docker/install-patchkit.sh /build/
COPY pyproject.toml README.md LICENSE /build/source/
COPY patchkit /build/source/patchkit
COPY patches /build/source/patches
RUN sh /build/install-patchkit.sh /build/source

FROM patchkit AS patched
COPY docker/bake.py /build/
COPY --from=registry / /opt/patchkit-test/registry/
ARG APPLY_ARGS=""
RUN /opt/patchkit/bin/python -I /build/bake.py apply "$APPLY_ARGS"

FROM patched AS pytest
ARG PIP_INDEX_URL
ARG APPLY_ARGS=""
ARG TEST_PACKAGES=""
RUN /opt/patchkit/bin/python -I /build/bake.py add-tests "$APPLY_ARGS" "$TEST_PACKAGES"

FROM ${BASE_IMAGE} AS serve
COPY --from=patchkit /opt/patchkit /opt/patchkit
COPY --from=patched /changes/apply/ /
# As the base's user and on the image that ships, so that this checks what a server will see.
RUN sh /opt/patchkit/finish-apply && patchkit verify --applied
ARG BASE_IMAGE
LABEL org.opencontainers.image.base.name="${BASE_IMAGE}" \
      org.opencontainers.image.description="${BASE_IMAGE}, patched by patchkit"

FROM serve AS test
COPY --from=pytest /changes/add-tests/ /
ENTRYPOINT ["patchkit-test", "--require-gpu"]
CMD []

# The last stage is the default one.
FROM serve
