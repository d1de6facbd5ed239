# Builds each image, tests it on a GPU, and only then pushes it. It needs self-hosted runners with Docker and
# the label `cuda` or `rocm`. Pull requests never start it, so no stranger's code runs on them.
name: images

on:
  push:
    tags: ["v*"]
  workflow_dispatch:
    inputs:
      versions:
        description: vLLM releases, as a JSON list
        default: '["0.28.0", "0.29.0", "0.30.0"]'
      platforms:
        description: Platforms, as a JSON list
        default: '["cuda", "rocm"]'
      push:
        description: Push the images that pass
        type: boolean
        default: false

permissions:
  contents: read
  packages: write

concurrency: images

defaults:
  run:
    shell: bash

jobs:
  image:
    strategy:
      fail-fast: false
      matrix:
        platform: ${{ fromJSON(inputs.platforms || '["cuda", "rocm"]') }}
        version: ${{ fromJSON(inputs.versions || '["0.28.0", "0.29.0", "0.30.0"]') }}
    runs-on: [self-hosted, linux, "${{ matrix.platform }}"]
    timeout-minutes: 120
    env:
      PLATFORM: ${{ matrix.platform }}
      VERSIONS: ${{ matrix.version }}
      TAG: v${{ matrix.version }}-${{ matrix.platform }}
      CONTAINER: patchkit-test-${{ github.run_id }}-${{ github.run_attempt }}-${{ strategy.job-index }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - name: Name the image
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      # One build for both, so that the test image is the serving image plus one layer.
      - name: Build
        run: docker buildx bake --pull --load {serve,test}-"$PLATFORM-${VERSIONS//./_}"

      - name: Test on the GPU
        run: |
          gpu=(--gpus all)
          if [[ $PLATFORM == rocm ]]; then
            gpu=(--device /dev/kfd --device /dev/dri --group-add video --security-opt seccomp=unconfined)
          fi
          docker run --name "$CONTAINER" --ipc host "${gpu[@]}" "$IMAGE:$TAG-test" --prove --junit /tmp/junit.xml

      - name: Push the image that was tested
        if: github.event_name == 'push' || inputs.push
        env:
          TOKEN: ${{ github.token }}
          # The runner outlives the job, and its temporary folder does not.
          DOCKER_CONFIG: ${{ runner.temp }}/docker
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE:$TAG"

      - name: Collect the results and clean up
        if: always()
        run: |
          docker cp "$CONTAINER:/tmp/junit.xml" junit.xml || true
          docker rm --force "$CONTAINER" || true
          docker image rm "$IMAGE:$TAG-test" "$IMAGE:$TAG" || true

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: junit-${{ env.TAG }}
          path: junit.xml
          if-no-files-found: warn
