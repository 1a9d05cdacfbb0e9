/* A library for ctypes, built with one Python's internal headers and common/python/target.c. It
 * prints each offset that chiri has for the running Python and that the headers do not. */
#if __has_include(<Python.h>)
#define Py_BUILD_CORE 1
#include <Python.h>

#include <dlfcn.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "common/python/threads.h"

#define SAME(ours, theirs) \
    (checked++, (ours) == (theirs) || printf("%s: %d, not %d\n", #ours, (int)(ours), (int)(theirs)))
#define FIELD(ours, type, theirs) SAME(target.layout.ours, offsetof(type, theirs))

static uintptr_t find_symbol(void *module, const char *name)
{
    return (uintptr_t)dlsym(module, name);
}

void check_layout(void);
void check_layout(void)
{
    int checked = 0;
    struct python_target target = { .support = PYTHON_UNKNOWN_VERSION };
    python_target_find(&target, &(struct stack_window){ .high = UINTPTR_MAX }, find_symbol, NULL);
    SAME(target.support, PYTHON_READABLE);
    FIELD(runtime_finalizing, _PyRuntimeState, _finalizing);
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
    FIELD(runtime_interpreters + sizeof(void *), _PyRuntimeState, interpreters.main);
    FIELD(interpreter_next, PyInterpreterState, next);
    FIELD(interpreter_collecting, PyInterpreterState, gc.collecting);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_interpreter, PyThreadState, interp);
    FIELD(thread_id, PyThreadState, thread_id);
    FIELD(code_path, PyCodeObject, co_filename);
    FIELD(code_lines, PyCodeObject, co_linetable);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
    SAME(target.layout.ascii_size, sizeof(PyASCIIObject));
    SAME(target.layout.unicode_size, sizeof(PyCompactUnicodeObject));
    SAME(PYTHON_OBJECT_TYPE, offsetof(PyObject, ob_type));
    SAME(PYTHON_OBJECT_LENGTH, offsetof(PyVarObject, ob_size));
    SAME(PYTHON_OBJECT_LENGTH, offsetof(PyASCIIObject, length));
    SAME(PYTHON_STRING_STATE, offsetof(PyASCIIObject, state));
    SAME(PYTHON_BYTES_DATA, offsetof(PyBytesObject, ob_sval));
    SAME(PYTHON_GIL_HOLDER, offsetof(struct _gil_runtime_state, last_holder));
    SAME(PYTHON_GIL_LOCKED, offsetof(struct _gil_runtime_state, locked));
    SAME(PYTHON_GIL_BYTES, sizeof(struct _gil_runtime_state));
#if PY_MINOR_VERSION == 10
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
    FIELD(thread_frame, PyThreadState, frame);
    FIELD(cframe_previous, CFrame, previous);
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    FIELD(code_name, PyCodeObject, co_name);
#else
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_size, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
    FIELD(cframe_frame, _PyCFrame, current_frame);
    FIELD(cframe_previous, _PyCFrame, previous);
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if PY_MINOR_VERSION < 12
    FIELD(runtime_gil, _PyRuntimeState, ceval.gil);
#else
    FIELD(interpreter_gil, PyInterpreterState, ceval.gil);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    FIELD(code_version, PyCodeObject, co_version);
    SAME(PYTHON_FIRST_OWNER_ON_C_STACK, FRAME_OWNED_BY_FRAME_OBJECT + 1);
#endif
#if PY_MINOR_VERSION < 13
    FIELD(thread_cframe, PyThreadState, cframe);
#else
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
    printf("checked %d\n", checked);
}
#endif
