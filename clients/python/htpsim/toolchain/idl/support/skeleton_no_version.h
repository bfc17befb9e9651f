/* The IDL file has no IDL_VERSION, so any stub may open it. */
#define idl_accepts_version(uri) true
