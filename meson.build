project('gst-plugin-gpuvision', license: 'MIT', meson_version: '>= 0.61')

dependency('gstreamer-app-1.0', version: '>= 1.22')
dependency('gstreamer-video-1.0', version: '>= 1.22')
cargo = find_program('cargo')
target_dir = meson.current_build_dir() / 'target'
in_project = ['--locked', '--manifest-path', files('Cargo.toml'), '--target-dir', target_dir]

# Cargo knows what is out of date.
compiled = custom_target(
  'cargo',
  output: 'cargo.stamp',
  command: [cargo, 'build', '--release', in_project],
  build_always_stale: true,
  console: true,
)
custom_target(
  output: 'libgstgpuvision.so',
  command: ['cp', target_dir / 'release' / 'libgstgpuvision.so', '@OUTPUT@'],
  depends: compiled,
  build_always_stale: true,
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
)

test('cargo-test', cargo, args: ['test', in_project], timeout: 1800)
