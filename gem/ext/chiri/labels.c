#include "labels.h"

#include <stdio.h>
#include <string.h>

#include "chiri/chiri.h"
#include "common/base/compiler.h"
#include "common/base/hash.h"

enum { MOST_KEYS = 16, REMEMBERED_BITS = 10 };

typedef const struct chiri_value *label_value;

struct key {
    label_value name;
    char *text;
    ID fiber_variable; /* where a suspended fiber keeps its value; no Ruby code can spell it */
};

static struct key keys[MOST_KEYS];
static int key_count;
static ID running_fiber_variable;
static ID span_variable;
static bool follows_fibers;
static label_value overflow_value;

/* Symbols and small integers, which are never freed or moved. */
static struct {
    VALUE object;
    label_value value;
} remembered[1 << REMEMBERED_BITS];

static __thread struct {
    struct chiri_slot *slots[MOST_KEYS];
    bool knows_fiber;
} this_thread;

VALUE labels_text_of(VALUE object)
{
    return rb_obj_class(object) == rb_cSymbol ? rb_sym2str(object) : rb_obj_as_string(object);
}

/* A label that no longer fits must not break the program that sets it. */
static label_value intern(VALUE object)
{
    volatile VALUE text = labels_text_of(object);
    label_value value = chiri_intern_bytes(rb_string_value_ptr(&text), ruby_string_size(text));
    return value ? value : overflow_value;
}

static inline label_value value_of(VALUE object)
{
    if (object == ruby_nil)
        return NULL;
    if (!(object & RUBY_IMMEDIATE_MASK))
        return intern(object);
    __typeof__(&remembered[0]) entry =
        &remembered[object * HASH_GOLDEN_RATIO >> (64 - REMEMBERED_BITS)];
    if (UNLIKELY(entry->object != object)) {
        entry->value = intern(object);
        entry->object = object;
    }
    return entry->value;
}

static inline struct chiri_slot *slot_of(int key)
{
    struct chiri_slot **slot = &this_thread.slots[key];
    if (UNLIKELY(!*slot))
        *slot = chiri_slot_for(keys[key].text);
    return *slot;
}

static int add_key(VALUE object, label_value name)
{
    volatile VALUE string = labels_text_of(object);
    const char *text = rb_string_value_cstr(&string);
    if (chiri_label(text, NULL) != 0)
        rb_raise(rb_eArgError, "%s", chiri_error());
    char *copy = key_count < MOST_KEYS ? strdup(text) : NULL;
    if (!copy)
        rb_raise(rb_eArgError, "no room for the label %s; use one of the earlier keys", text);
    char variable[32];
    snprintf(variable, sizeof variable, "chiri label %d", key_count);
    keys[key_count] = (struct key){ name, copy, rb_intern(variable) };
    return key_count++;
}

static inline int key_of(VALUE object)
{
    label_value name = value_of(object);
    for (int key = 0; key < key_count; key++) {
        if (keys[key].name == name)
            return key;
    }
    return add_key(object, name);
}

/* A switch is announced after it has happened, so the thread notes whose labels it is carrying. */
static void note_running_fiber(void)
{
    VALUE thread = rb_thread_current();
    if (!rb_obj_frozen_p(thread))
        rb_ivar_set(thread, running_fiber_variable, rb_fiber_current());
    this_thread.knows_fiber = true;
}

void labels_follow_fibers(void)
{
    if (UNLIKELY(!this_thread.knows_fiber)) {
        follows_fibers = true;
        note_running_fiber();
    }
}

/* With its low bit set, a pointer passes for a small integer, so nothing is allocated. */
static void put_labels_away(VALUE fiber, chiri_span span)
{
    rb_ivar_set(fiber, span_variable, ruby_small_integer(span));
    for (int key = 0; key < key_count; key++)
        rb_ivar_set(fiber, keys[key].fiber_variable, (VALUE)chiri_get(slot_of(key)) | 1);
}

static void take_labels_out(VALUE fiber)
{
    VALUE span = rb_attr_get(fiber, span_variable);
    if (span != ruby_nil)
        chiri_span_switch(span >> 1);
    for (int key = 0; key < key_count; key++) {
        VALUE kept = rb_attr_get(fiber, keys[key].fiber_variable);
        chiri_set(slot_of(key), kept == ruby_nil ? NULL : (label_value)(kept - 1));
    }
}

static bool is_fiber_new(VALUE fiber)
{
    VALUE frame;
    int line;
    return rb_attr_get(fiber, span_variable) == ruby_nil &&
           rb_profile_frames(0, 1, &frame, &line) == 0;
}

/* A new fiber goes on with the labels and the span of the one that starts it. */
static void follow_switch(void)
{
    VALUE previous = rb_attr_get(rb_thread_current(), running_fiber_variable);
    VALUE next = rb_fiber_current();
    chiri_span span = chiri_span_switch(0);
    if (previous != ruby_nil && !rb_obj_frozen_p(previous))
        put_labels_away(previous, span);
    if (is_fiber_new(next))
        chiri_span_switch(span);
    else
        take_labels_out(next);
    note_running_fiber();
}

/* The native thread may have served another Ruby thread before. */
static void begin_thread(void)
{
    chiri_register_thread();
    this_thread.knows_fiber = false;
    chiri_span_switch(0);
    for (int key = 0; key < key_count; key++)
        chiri_set(slot_of(key), NULL);
}

static void on_event(uint32_t event, VALUE data, VALUE self, ID name, VALUE owner)
{
    (void)data, (void)self, (void)name, (void)owner;
    if (event == RUBY_EVENT_THREAD_BEGIN)
        begin_thread();
    else if (follows_fibers)
        follow_switch();
}

struct change {
    int count;
    struct {
        int key;
        label_value value;
    } labels[MOST_KEYS];
};

static inline int add_to_change(VALUE key_object, VALUE value_object, VALUE state)
{
    struct change *change = (struct change *)state;
    int key = key_of(key_object);
    int index = 0;
    while (index < change->count && change->labels[index].key != key)
        index++;
    change->labels[index].key = key;
    change->labels[index].value = value_of(value_object);
    change->count += index == change->count;
    return 0;
}

/* Doing it again undoes it. */
static inline VALUE exchange(VALUE state)
{
    struct change *change = (struct change *)state;
    for (int i = 0; i < change->count; i++) {
        struct chiri_slot *slot = slot_of(change->labels[i].key);
        label_value before = chiri_get(slot);
        chiri_set(slot, change->labels[i].value);
        change->labels[i].value = before;
    }
    return ruby_nil;
}

static VALUE run_block(VALUE unused)
{
    (void)unused;
    return rb_yield_values2(0, NULL);
}

static VALUE label(int count, const VALUE *arguments, VALUE self)
{
    (void)self;
    struct change change;
    change.count = 0;
    if (count == 2)
        add_to_change(arguments[0], arguments[1], (VALUE)&change);
    else if (count == 1 && rb_obj_is_kind_of(arguments[0], rb_cHash))
        rb_hash_foreach(arguments[0], add_to_change, (VALUE)&change);
    else
        rb_raise(rb_eArgError, "Chiri.label takes a key and a value, or key: value pairs");
    labels_follow_fibers();
    exchange((VALUE)&change);
    return rb_block_given_p() ? rb_ensure(run_block, ruby_nil, exchange, (VALUE)&change) : ruby_nil;
}

void labels_define(VALUE module)
{
    running_fiber_variable = rb_intern("chiri fiber");
    span_variable = rb_intern("chiri span");
    overflow_value = chiri_intern("[too many labels]");
    rb_define_singleton_method(module, "label", label, -1);
    rb_add_event_hook(on_event, RUBY_EVENT_THREAD_BEGIN | RUBY_EVENT_FIBER_SWITCH, ruby_nil);
}
