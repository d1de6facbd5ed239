# Every platform by every release: `docker buildx bake` for the serving images, `docker buildx bake test` for
# their test images, or one by name, such as `docker buildx bake serve-rocm-0_29_0`.

variable "IMAGE" {
  default = "vllm-patched"
}

# Comma-separated.
variable "VERSIONS" {
  default = "0.28.0,0.29.0,0.30.0"
}

variable "APPLY_ARGS" {
  default = ""
}

# A folder of your own patches.
variable "PATCHES" {
  default = ""
}

function "base_image" {
  params = [platform, version]
  result = "vllm/vllm-openai${platform == "rocm" ? "-rocm" : ""}:v${version}"
}

function "target_name" {
  params = [stage, platform, version]
  result = "${stage}-${platform}-${replace(version, ".", "_")}"
}

target "_common" {
  args     = { APPLY_ARGS = APPLY_ARGS }
  contexts = PATCHES == "" ? {} : { registry = PATCHES }
}

target "serve" {
  inherits = ["_common"]
  matrix   = { platform = ["cuda", "rocm"], version = split(",", VERSIONS) }
  name     = target_name("serve", platform, version)
  target   = "serve"
  args     = { BASE_IMAGE = base_image(platform, version) }
  tags     = ["${IMAGE}:v${version}-${platform}"]
}

target "test" {
  inherits = ["_common"]
  matrix   = { platform = ["cuda", "rocm"], version = split(",", VERSIONS) }
  name     = target_name("test", platform, version)
  target   = "test"
  args     = { BASE_IMAGE = base_image(platform, version) }
  tags     = ["${IMAGE}:v${version}-${platform}-test"]
}

group "default" {
  targets = ["serve"]
}
