#include "spans.h"

#include <string.h>

#include "chiri/chiri.h"
#include "labels.h"
#include "sql.h"

enum { NAME_BYTES = 1025 };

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

static VALUE begin_statement(VALUE self, VALUE statement, VALUE adapter, VALUE is_cached)
{
    (void)self;
    static const char cached[] = "CACHE ";
    char name[sizeof cached + SQL_LONGEST_NAME];
    char adapter_name[NAME_BYTES];
    enum sql_dialect dialect = sql_dialect_of(copy_name(adapter, adapter_name));
    volatile VALUE text = rb_obj_as_string(statement);
    memcpy(name, cached, sizeof cached);
    sql_remove_literals(rb_string_value_ptr(&text), ruby_string_size(text), dialect,
                        name + (is_cached == RUBY_TRUE ? strlen(cached) : 0));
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
