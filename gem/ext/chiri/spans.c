#include "spans.h"

#include <string.h>

#include "chiri/chiri.h"
#include "common/base/hash.h"
#include "labels.h"
#include "sql.h"

enum { NAME_BYTES = 1025, KNOWN_STATEMENTS = 256, KNOWN_NAME_BYTES = 504 };

/* By the hash of a statement and its adapter. Most statements have parameters, and so come again
 * unchanged. The GVL guards it. */
static struct known_statement {
    uint64_t hash;
    char name[KNOWN_NAME_BYTES];
} known_statements[KNOWN_STATEMENTS];

/* Whatever bytes a name has, it raises nothing. */
static const char *copy_name(VALUE object, char name[static NAME_BYTES])
{
    volatile VALUE text = labels_text_of(object);
    size_t size = ruby_string_size(text);
    size = size < NAME_BYTES ? size : NAME_BYTES - 1;
    memcpy(name, rb_string_value_ptr(&text), size);
    name[size] = '\0';
    for (size_t i = 0; i < size; i++)
        name[i] = name[i] ? name[i] : (char)' ';
    return name;
}

static chiri_span begin(const char *key, const char *name)
{
    labels_follow_fibers();
    return chiri_span_begin_labelled(key, name);
}

static VALUE run_block(VALUE unused)
{
    (void)unused;
    return rb_yield_values2(0, NULL);
}

static VALUE end_block(VALUE span)
{
    chiri_span_end(span);
    return ruby_nil;
}

/* Not inlined, so that the name is off the stack while the block runs. */
__attribute__((noinline)) static chiri_span begin_named(VALUE key, VALUE name)
{
    char texts[2][NAME_BYTES];
    if (!chiri_is_recording())
        return 0;
    return begin(key == ruby_nil ? NULL : copy_name(key, texts[0]), copy_name(name, texts[1]));
}

static VALUE labelled_span(VALUE self, VALUE key, VALUE name)
{
    (void)self;
    if (!rb_block_given_p())
        rb_raise(rb_eArgError, "Chiri.span needs a block; for a moment, use Chiri.mark");
    chiri_span span = begin_named(key, name);
    return span ? rb_ensure(run_block, ruby_nil, end_block, span) : run_block(ruby_nil);
}

static VALUE span(VALUE self, VALUE name)
{
    return labelled_span(self, ruby_nil, name);
}

static VALUE begin_span(VALUE self, VALUE key, VALUE name)
{
    (void)self;
    return ruby_small_integer(begin_named(key, name));
}

static void name_statement(VALUE statement, VALUE adapter, char name[static SQL_LONGEST_NAME + 1])
{
    char adapter_name[NAME_BYTES];
    copy_name(adapter, adapter_name);
    volatile VALUE text = rb_obj_as_string(statement);
    size_t size = ruby_string_size(text);
    const char *bytes = rb_string_value_ptr(&text);
    uint64_t hash =
        hash_combine(hash_bytes(bytes, size), hash_bytes(adapter_name, strlen(adapter_name)));
    struct known_statement *known = &known_statements[hash % KNOWN_STATEMENTS];
    if (known->hash == hash && known->name[0]) {
        memcpy(name, known->name, strlen(known->name) + 1);
        return;
    }
    sql_remove_literals(bytes, size, sql_dialect_of(adapter_name), name);
    size_t name_size = strlen(name) + 1;
    if (name_size <= sizeof known->name) {
        known->hash = hash;
        memcpy(known->name, name, name_size);
    }
}

static VALUE begin_statement(VALUE self, VALUE statement, VALUE adapter, VALUE is_cached)
{
    (void)self;
    static const char cached[] = "CACHE ";
    char name[sizeof cached + SQL_LONGEST_NAME];
    memcpy(name, cached, sizeof cached);
    name_statement(statement, adapter, name + (is_cached == RUBY_TRUE ? strlen(cached) : 0));
    return ruby_small_integer(begin(NULL, name));
}

static VALUE rename_span(VALUE self, VALUE handle, VALUE name)
{
    (void)self;
    char text[NAME_BYTES];
    chiri_span_rename((chiri_span)rb_num2long(handle), copy_name(name, text));
    return ruby_nil;
}

static VALUE end_span(VALUE self, VALUE handle)
{
    (void)self;
    return end_block((VALUE)rb_num2long(handle));
}

static VALUE switch_span(VALUE self, VALUE handle)
{
    (void)self;
    labels_follow_fibers();
    return ruby_small_integer(chiri_span_switch((chiri_span)rb_num2long(handle)));
}

static VALUE is_recording(VALUE self)
{
    (void)self;
    return ruby_boolean(chiri_is_recording());
}

void spans_define(VALUE module, VALUE native)
{
    rb_define_singleton_method(module, "span", span, 1);
    rb_define_singleton_method(native, "span", labelled_span, 2);
    rb_define_singleton_method(native, "begin_span", begin_span, 2);
    rb_define_singleton_method(native, "begin_statement", begin_statement, 3);
    rb_define_singleton_method(native, "rename_span", rename_span, 2);
    rb_define_singleton_method(native, "end_span", end_span, 1);
    rb_define_singleton_method(native, "switch_span", switch_span, 1);
    rb_define_singleton_method(native, "recording?", is_recording, 0);
}
