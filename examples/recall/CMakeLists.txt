cmake_minimum_required(VERSION 3.25)
project(recall LANGUAGES CXX)
find_package(shoal REQUIRED)
shoal_add_environment(recall recall.cpp)
