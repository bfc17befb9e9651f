#include "caller.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "protobuf.h"
#include "sites.h"
#include "text.h"

/* ONNX Runtime's C++ interface is inline, so the program's own line may be a few frames out. */
enum { MOST_FRAMES = 128, MOST_FRAMES_SENT = 12 };

/* Functions of Python's stable interface. They are looked up, as most programs do not have them. */
static struct {
    int (*Py_IsInitialized)(void);
    void *(*PyGILState_GetThisThreadState)(void);
    int (*PyGILState_Ensure)(void);
    void (*PyGILState_Release)(int);
    void *(*PyEval_GetFrame)(void);
    int (*PyFrame_GetLineNumber)(void *);
    void *(*PyObject_GetAttrString)(void *, const char *);
    void *(*PyUnicode_AsEncodedString)(void *, const char *, const char *);
    char *(*PyBytes_AsString)(void *);
    void (*Py_IncRef)(void *);
    void (*Py_DecRef)(void *);
    void (*PyErr_Fetch)(void **, void **, void **);
    void (*PyErr_Restore)(void *, void *, void *);
    void *_Py_NoneStruct;
} python;
static bool has_python;

static void find_python(void)
{
#define FIND(name) (*(void **)&python.name = dlsym(RTLD_DEFAULT, #name))
    has_python = FIND(Py_IsInitialized) && FIND(PyGILState_GetThisThreadState) &&
                 FIND(PyGILState_Ensure) && FIND(PyGILState_Release) && FIND(PyEval_GetFrame) &&
                 FIND(PyFrame_GetLineNumber) && FIND(PyObject_GetAttrString) &&
                 FIND(PyUnicode_AsEncodedString) && FIND(PyBytes_AsString) && FIND(Py_IncRef) &&
                 FIND(Py_DecRef) && FIND(PyErr_Fetch) && FIND(PyErr_Restore) &&
                 FIND(_Py_NoneStruct);
#undef FIND
}

/* Returns an attribute of an object, and gives up the reference to that. NULL gives NULL. */
static void *follow(void *object, const char *name)
{
    void *attribute = object ? python.PyObject_GetAttrString(object, name) : NULL;
    python.Py_DecRef(object);
    return attribute;
}

static char *python_line(const char *file, int line)
{
    struct bytes site = {0};
    for (; *file; file++) {
        if ((unsigned char)*file < ' ' || *file == '"' || *file == '\\')
            append_text(&site, "\\u%04x", *file);
        else
            append(&site, file, 1);
    }
    append_text(&site, ":%d", line);
    return site.data;
}

/* Returns a frame's line, or NULL if it is in ONNX Runtime's package or in htpsim's hook. */
static char *site_of_frame(void *frame)
{
    python.Py_IncRef(frame);
    void *name = follow(follow(frame, "f_code"), "co_filename");
    void *encoded = name ? python.PyUnicode_AsEncodedString(name, "utf-8", "replace") : NULL;
    const char *file = encoded ? python.PyBytes_AsString(encoded) : NULL;
    bool is_own = file && !strstr(file, "/onnxruntime/capi/") && !strstr(file, "/htpsim/native/");
    char *site = is_own ? python_line(file, python.PyFrame_GetLineNumber(frame)) : NULL;
    python.Py_DecRef(encoded);
    python.Py_DecRef(name);
    return site;
}

/* It runs no Python code, which could swallow a KeyboardInterrupt that is meant for the program. */
static char *python_site(void)
{
    void *error[3];
    int state = python.PyGILState_Ensure();
    python.PyErr_Fetch(error, error + 1, error + 2);
    void *frame = python.PyEval_GetFrame();
    char *site = NULL;
    python.Py_IncRef(frame);
    while (frame && frame != python._Py_NoneStruct && !(site = site_of_frame(frame)))
        frame = follow(frame, "f_back");
    python.Py_DecRef(frame);
    python.PyErr_Restore(error[0], error[1], error[2]);
    python.PyGILState_Release(state);
    return site;
}

/* Tells whether code only acts for the program: htpsim's, ONNX Runtime's or a language's own. */
static bool is_in_runtime(const Dl_info *binary)
{
    static const char *const names[] = {
        "libhtpsim_", "libonnxruntime.", "onnxruntime_pybind", "libc.so",
        "libc-",      "libstdc++",       "libpthread",         "san.so",
    };
    bool found = false;
    for (size_t index = 0; index < sizeof names / sizeof *names; index++)
        found = found || strstr(basename(binary->dli_fname), names[index]);
    return found;
}

/* Returns `/path/of/the/binary+0xoffset`, and then `+0xoffset` for its callers there. */
static char *native_site(void)
{
    void *frames[MOST_FRAMES];
    int count = backtrace(frames, MOST_FRAMES), first = 0;
    Dl_info binary, outer;
    while (first < count && (!dladdr(frames[first], &binary) || is_in_runtime(&binary)))
        first++;
    if (first == count)
        return NULL;
    struct bytes site = {0};
    for (int index = first; index < count && index < first + MOST_FRAMES_SENT; index++) {
        if (!dladdr(frames[index], &outer) || outer.dli_fbase != binary.dli_fbase)
            break;
        char *one = site_of(frames[index]), *offset = strrchr(one, '+');
        append_text(&site, "%s", index == first ? one : offset ? offset : "");
        free(one);
    }
    return site.data;
}

char *caller_site(const char *otherwise)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_python);
    char *site = NULL;
    if (!has_python)
        site = native_site();
    else if (!python.Py_IsInitialized())
        site = format("the end of the program");
    else if (python.PyGILState_GetThisThreadState())
        site = python_site();
    return site ? site : format("%s", otherwise);
}
