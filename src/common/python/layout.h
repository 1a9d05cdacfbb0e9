/* Where CPython keeps what is read. The BPF program includes this too. */
#ifndef COMMON_PYTHON_LAYOUT_H
#define COMMON_PYTHON_LAYOUT_H

#include <stdint.h>

/* Offsets of fields, in bytes. Those that a version lacks are 0. */
struct python_layout {
    /* _PyRuntimeState */
    uint16_t runtime_finalizing;
    uint16_t runtime_interpreters; /* the newest; the main one is in the next word */
    uint16_t runtime_gil;          /* before 3.12: the lock itself */
    /* PyInterpreterState */
    uint16_t interpreter_next;
    uint16_t interpreter_threads;
    uint16_t interpreter_gil; /* from 3.12: its address */
    uint16_t interpreter_collecting;
    /* PyThreadState */
    uint16_t thread_next;
    uint16_t thread_interpreter;
    uint16_t thread_id;
    uint16_t thread_frame;  /* not in 3.11 and 3.12 */
    uint16_t thread_cframe; /* before 3.13 */
    /* _PyCFrame: a local variable of each call of the interpreter */
    uint16_t cframe_frame;
    uint16_t cframe_previous;
    /* _PyInterpreterFrame, or PyFrameObject in 3.10 */
    uint16_t frame_previous;
    uint16_t frame_code;
    uint16_t frame_instruction; /* an address, or an index in 3.10 */
    uint16_t frame_owner;       /* from 3.12, where it tells the interpreter's own frames */
    /* PyCodeObject */
    uint16_t code_path;
    uint16_t code_name; /* qualified, from 3.11 */
    uint16_t code_lines;
    uint16_t code_first_line;
    uint16_t code_version; /* from 3.12: differs for each code object */
    uint16_t code_size;    /* of its fixed part; from 3.11 the instructions follow */
    /* The sizes of PyASCIIObject and PyCompactUnicodeObject */
    uint16_t ascii_size;
    uint16_t unicode_size;
};

/* The same in every version. */
enum {
    PYTHON_OBJECT_TYPE = 8,
    PYTHON_OBJECT_LENGTH = 16,
    PYTHON_TYPE_NAME = 24,
    PYTHON_TYPE_OBJECT_SIZE = 32,
    PYTHON_BYTES_DATA = 32,
    PYTHON_STRING_STATE = 32,
    PYTHON_GIL_HOLDER = 8,
    PYTHON_GIL_LOCKED = 16,
    PYTHON_FIRST_OWNER_ON_C_STACK = 3,
    PYTHON_REFERENCE_TAG = 3, /* the bits that 3.14 keeps in a frame's pointer to its code */
    /* A thread's id is pthread_self(): its thread pointer on x86-64, and this near below on
       AArch64. */
    PYTHON_THREAD_ID_DISTANCE = 4096,
    PYTHON_CODE_HEAD_BYTES = 144, /* has every field of a code object that is read */
};

struct python_target {
    uint32_t version;
    uint32_t support; /* an enum python_support; the rest is for PYTHON_READABLE */
    uint64_t runtime;
    struct python_layout layout;
};

#endif
