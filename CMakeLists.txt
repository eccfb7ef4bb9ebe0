cmake_minimum_required(VERSION 3.28...3.28)

project(LRSDSegmentation)

# The project has no public address yet. Set `scm_url` in Resources/LRSDSegmentation.json, and
# Testing/update_cmake_lists.py writes it here: the ExtensionsIndex check reads these lines as text.
set(EXTENSION_HOMEPAGE "https://address-not-yet-set.invalid/LRSDSegmentation")
set(EXTENSION_CONTRIBUTORS "The LRSDSegmentation developers")
set(EXTENSION_DESCRIPTION "Segments diseased livers and lungs in CT, tumours included, in seconds and without a GPU. Inspect the lesions, correct the border with a few clicks, and approve. For research only.")
set(EXTENSION_ICONURL "https://address-not-yet-set.invalid/LRSDSegmentation/raw/main/LRSDSegmentation.png")
set(EXTENSION_SCREENSHOTURLS "https://address-not-yet-set.invalid/LRSDSegmentation/raw/main/Resources/Screenshots/inspect.png https://address-not-yet-set.invalid/LRSDSegmentation/raw/main/Resources/Screenshots/correct.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(LRSDSegmentation)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
