cmake_minimum_required(VERSION 3.28...3.28)

project(LRSDSegmentation)

# The project has no public address yet. It is kept in one place, `scm_url` of the ExtensionsIndex entry.
file(READ Resources/LRSDSegmentation.json entry)
string(JSON address GET "${entry}" scm_url)

set(EXTENSION_HOMEPAGE "${address}")
set(EXTENSION_CONTRIBUTORS "The LRSDSegmentation developers")
set(EXTENSION_DESCRIPTION "Segments diseased livers and lungs in CT, tumours included, in seconds and without a GPU. Inspect the lesions, correct the border with a few clicks, and approve. For research only.")
set(EXTENSION_ICONURL "${address}/raw/main/LRSDSegmentation.png")
set(EXTENSION_SCREENSHOTURLS "${address}/raw/main/Resources/Screenshots/inspect.png ${address}/raw/main/Resources/Screenshots/correct.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(LRSDSegmentation)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
