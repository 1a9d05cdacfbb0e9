#include "agent/ruby/allocations/collector.h"

#include "agent/ruby/api.h"

struct data_type { /* rb_data_type_t */
    const char *name;
    void (*mark)(void *data);
    void (*free)(void *data);
    size_t (*size)(const void *data);
    void (*compact)(void *data);
    void *unused[4];
};

typedef int page_visitor(void *start, void *end, size_t stride, void *context);

static struct {
    ruby_value (*rb_data_typed_object_wrap)(ruby_value class, void *data, const struct data_type *);
    void (*rb_gc_register_mark_object)(ruby_value object);
    ruby_value (*rb_gc_location)(ruby_value object);
    ruby_value (*rb_gc_enable)(void);
    ruby_value (*rb_gc_disable)(void);
    void (*rb_gc)(void);
    size_t (*rb_gc_stat)(ruby_value key);
    void (*rb_objspace_each_objects)(page_visitor *visit, void *context);
    size_t (*rb_obj_memsize_of)(ruby_value object);
    size_t (*rb_gc_obj_slot_size)(ruby_value object); /* NULL where all slots are alike */
} gc;

static ruby_value objects_made_key;

#define BIND(name) (gc.name = (__typeof__(gc.name))ruby_symbol(#name))

/* No event tells of a compaction, but each object is asked to update its references. */
bool collector_prepare(void (*after_compaction)(void *unused))
{
    static struct data_type listener = { .name = "chiri" };
    if (listener.compact)
        return true;
    BIND(rb_gc_obj_slot_size);
    if (!BIND(rb_data_typed_object_wrap) || !BIND(rb_gc_register_mark_object) ||
        !BIND(rb_gc_location) || !BIND(rb_gc_enable) || !BIND(rb_gc_disable) || !BIND(rb_gc) ||
        !BIND(rb_objspace_each_objects) || !BIND(rb_obj_memsize_of) || !BIND(rb_gc_stat))
        return false;
    objects_made_key = ruby_api.rb_id2sym(ruby_api.rb_intern("total_allocated_objects"));
    collector_objects_made(); /* the first call makes symbols */
    listener.compact = after_compaction;
    gc.rb_gc_register_mark_object(gc.rb_data_typed_object_wrap(0, &listener, &listener));
    return true;
}

ruby_value collector_new_address(ruby_value object)
{
    return gc.rb_gc_location(object);
}

void collector_collect(void)
{
    bool was_off = ruby_is_true(gc.rb_gc_enable());
    gc.rb_gc();
    if (was_off)
        gc.rb_gc_disable();
}

struct visitor {
    void (*visit)(ruby_value object, void *context);
    void *context;
};

static int visit_page(void *start, void *end, size_t stride, void *context)
{
    const struct visitor *visitor = context;
    for (ruby_value slot = (ruby_value)start; slot < (ruby_value)end; slot += stride) {
        uintptr_t type = ((const struct ruby_object *)slot)->flags & RUBY_TYPE_MASK;
        if (type != 0 && type <= RUBY_TYPE_INCLUDED) /* the rest are dead, or have moved */
            visitor->visit(slot, visitor->context);
    }
    return 0;
}

void collector_visit(void (*visit)(ruby_value object, void *context), void *context)
{
    gc.rb_objspace_each_objects(visit_page, &(struct visitor){ visit, context });
}

size_t collector_objects_made(void)
{
    return gc.rb_gc_stat(objects_made_key);
}

size_t collector_slot_bytes(ruby_value object)
{
    return gc.rb_gc_obj_slot_size ? gc.rb_gc_obj_slot_size(object) : sizeof(struct ruby_object);
}

size_t collector_all_bytes(ruby_value object)
{
    return gc.rb_obj_memsize_of(object);
}
