// A plug-in and a kernel library from a version that does not exist yet.
extern "C" const int sinter_plugin = 999;
extern "C" const int sinter_exports = 999;
