add_executable(shoal_stages stages.cpp)
shoal_set_flags(shoal_stages)
target_compile_options(shoal_stages PRIVATE $<$<CONFIG:Release>:-O1>) # it only queues work
target_include_directories(shoal_stages PRIVATE ../engine ../kernels)
target_link_libraries(shoal_stages PRIVATE shoal::shoal benchmark::benchmark fmt::fmt)
