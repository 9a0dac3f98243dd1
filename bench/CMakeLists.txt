add_executable(shoal_stages stages.cpp)
shoal_set_flags(shoal_stages)
target_compile_options(shoal_stages PRIVATE $<$<CONFIG:Release>:-O1>) # it only queues work
target_link_libraries(shoal_stages PRIVATE shoal::shoal shoal_internal benchmark::benchmark)

add_executable(shoal_batch_loop batch_loop.cpp)
shoal_set_flags(shoal_batch_loop)
target_link_libraries(shoal_batch_loop PRIVATE shoal::shoal)
