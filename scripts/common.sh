# shellcheck shell=bash
# What the scripts share. Sourcing it changes to the repository's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of these Debian packages that the machine lacks.
need_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# What it takes to build the plugin, and to run it on video files with no GPU.
need_gstreamer() {
  need_packages build-essential pkg-config libgstreamer1.0-dev libgstreamer-plugins-base1.0-dev \
    gstreamer1.0-{tools,plugins-base,plugins-good,plugins-bad,libav} ocl-icd-libopencl1 pocl-opencl-icd
}

# Installs these PyPI packages in an environment under target/, and puts that first on the PATH.
# It extends Debian's Python, which has the GStreamer bindings.
need_python() {
  need_packages python3-venv python3-gst-1.0 gir1.2-gst-plugins-base-1.0
  [[ -x $target/python/bin/pip ]] || /usr/bin/python3 -m venv --system-site-packages "$target/python"
  PATH=$target/python/bin:$PATH
  pip install --quiet --disable-pip-version-check "$@"
}

# Builds the plugin in this profile, dev or release, and has GStreamer find it.
use_plugin() {
  cargo build --profile "$1" --locked --quiet
  mkdir -p "$target/plugin"
  cp --remove-destination "$target/${1/dev/debug}/libgstgpuvision.so" "$target/plugin/"
  export GST_PLUGIN_PATH=$target/plugin
}

# Builds the Python package in this profile, dev or release, and installs it. Call need_python first.
use_package() {
  pip install --quiet --disable-pip-version-check maturin
  rm -rf "$target/wheels"
  maturin build --quiet --profile "$1" --out "$target/wheels"
  pip install --quiet --disable-pip-version-check --force-reinstall --no-deps "$target"/wheels/*.whl
}

# Runs a command with PoCL's optimiser off. Building programs takes most of the tests' time, and this saves half of that.
unoptimised() {
  POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable "$@"
}

# Encodes a short H.264 clip to this path.
make_clip() {
  local source=(videotestsrc num-buffers=30) size=video/x-raw,format=AYUV,width=640,height=360
  gst-launch-1.0 -q compositor name=mix sink_1::alpha=0.4 ! videoconvert ! video/x-raw,format=I420 \
    ! openh264enc bitrate=6000000 ! h264parse ! mp4mux ! filesink location="$1" \
    "${source[@]}" pattern=smpte100 horizontal-speed=4 ! $size ! mix. \
    "${source[@]}" pattern=pinwheel background-color=0xff000000 ! $size ! mix. \
    "${source[@]}" pattern=ball background-color=0 ! $size ! mix. 2>&1 | sed /OpenH264/d
}

# Encodes a short HLG clip to this path, in 10-bit HEVC and marked as rotated, as a phone does. It shows the grey of 50 nits.
make_phone_clip() {
  ffmpeg -v error -f lavfi -i 'nullsrc=s=640x360:r=30:d=0.1,format=yuv420p10le,geq=lum=500:cb=512:cr=512' \
    -colorspace bt2020nc -color_primaries bt2020 -color_trc arib-std-b67 -color_range tv \
    -c:v libx265 -x265-params log-level=none -f mp4 -movflags empty_moov - |
    ffmpeg -v error -i - -c copy -metadata:s:v rotate=90 "$1"
}

# Builds the test suite, and prints its path.
suite_program() {
  cargo test --locked --quiet --test suite --no-run --message-format json | grep -oP '"executable":"\K[^"]+'
}

# shellcheck disable=SC2034 # The scripts that source this use it.
python_tools=(opencv-python-headless scikit-image pillow colour-science shapely tqdm requests pyyaml)

compare_with_python() {
  need_packages ffmpeg
  python tests/python/compare_cv2.py
  python tests/python/compare_scaling.py
  # Its slicing needs few of its dependencies, which include PyTorch.
  pip install --quiet --disable-pip-version-check --no-deps sahi
  python tests/python/compare_regions.py
  python tests/python/compare_warps.py
  python tests/python/compare_light.py
  python tests/python/mosaics_on_photos.py
  python tests/python/blobs_on_photos.py
}
