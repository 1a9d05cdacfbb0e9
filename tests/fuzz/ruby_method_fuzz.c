#include "tool/decode/ruby/method.h"
#include "tool/decode/ruby/vm_functions.h"
#include "tool/model/builder.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct ruby_method_parts parts;
    if (!ruby_method_parse(cursor_over(bytes, size), &parts))
        return 0;
    struct profile *profile = builder_create();
    function_id id = ruby_method_function(profile, &parts, NULL);
    vm_function_named(profile_string(profile, profile->functions.items[id].name));
    profile_free(profile);
    return 0;
}
