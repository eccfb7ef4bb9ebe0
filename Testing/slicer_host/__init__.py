"""A stand-in for the 3D Slicer application: its own C++ scene and logics, and real Qt under PythonQt's rules."""
