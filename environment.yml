# Everything that shoal needs, without root:
#   conda env create -f environment.yml && conda activate shoal && make run INSTALL=0
# A CUDA toolkit or MPI that the site already has is used as found; docs/install.md says how to add conda's.
name: shoal
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=13  # accepted by both CUDA 12.4+ and CUDA 13
  - cmake>=3.25
  - make
  - ninja
  - yaml-cpp
  - fmt
  - cli11
  - nlohmann_json
  - libhwy
  - giflib
  - cairo
  - pango
  - glib  # for its headers, which Pango's include
  - libzip
  - isa-l
  - rapidjson
  - libboost-devel
  - gtest
  - gmock
  - benchmark
  - pytest
