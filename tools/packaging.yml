# What writing the tarball and the wheel needs.
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.11
  - hatchling=1.27.0
  - patchelf=0.17.2
