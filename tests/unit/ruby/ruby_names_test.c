#include "support/unit.h"
#include "tool/decode/ruby/gems.h"
#include "tool/decode/ruby/method.h"
#include "tool/decode/ruby/vm_functions.h"
#include "tool/model/builder.h"

TEST(code_belongs_to_the_gem_or_library_that_its_path_shows)
{
    static const char *const cases[][2] = {
        { "/var/lib/gems/3.1.0/gems/rack-3.0.8/lib/rack.rb", "rack" },
        { "/usr/lib/ruby/gems/3.1.0/gems/net-ftp-0.1.3/lib/net/ftp.rb", "net-ftp" },
        { "/app/vendor/bundle/ruby/3.3.0/gems/nokogiri-1.16.0-x86_64-linux/lib/a.rb", "nokogiri" },
        { "/app/vendor/bundle/ruby/3.3.0/bundler/gems/rails-0123456789ab/x/lib/a.rb", "rails" },
        { "/home/u/.gem/ruby/3.3.0/gems/aws-sdk-s3-1.1.0.rc1/lib/a.rb", "aws-sdk-s3" },
        { "/g/extensions/x86_64-linux/3.3.0/oj-3.16.1/oj/oj.so", "oj" },
        { "/usr/lib/ruby/vendor_ruby/rubygems/version.rb", "rubygems" },
        { "/usr/lib/ruby/vendor_ruby/rubygems.rb", "rubygems" },
        { "/usr/lib/x86_64-linux-gnu/ruby/vendor_ruby/3.1.0/stackprof/stackprof.so", "stackprof" },
        { "/usr/lib/ruby/3.1.0/set.rb", "Ruby standard library" },
        { "/usr/lib/x86_64-linux-gnu/ruby/3.1.0/zlib.so", "Ruby standard library" },
        { "<internal:/usr/lib/ruby/3.1.0/rubygems/require.rb>", "Ruby standard library" },
        { "<internal:array>", "Ruby core" },
        { "/app/gems/billing/lib/billing.rb", "application" },
        { "/home/u/ruby/2024.1/app.rb", "application" },
        { "-e", "application" },
        { "", "application" },
    };
    struct profile *profile = builder_create();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        module_id module = gems_module_of_source(profile, cases[i][0]);
        assert_string_equal(profile_string(profile, profile->modules.items[module].name),
                            cases[i][1]);
    }
    profile_free(profile);
}

TEST(a_name_has_no_address_in_it)
{
    static const char owner[] = "#<Class:0x00007f12>::Inner";
    struct ruby_method_parts parts = {
        { .owner_size = sizeof owner - 1,
          .name_size = 3,
          .code_kind = RUBY_CODE_BLOCK,
          .owner_kind = RUBY_OWNER_SINGLETON },
        (const uint8_t *)owner,
        (const uint8_t *)"run",
        (const uint8_t *)"",
    };
    struct profile *profile = builder_create();
    function_id id = ruby_method_function(profile, &parts, NULL);
    assert_string_equal(profile_string(profile, profile->functions.items[id].name),
                        "block in #<Class>::Inner.run");
    profile_free(profile);
}

TEST(functions_of_the_vm_are_known_whatever_the_compiler_appended)
{
    assert_int_equal(vm_function_named("gc_sweep_step.isra.0").category, CATEGORY_GC_SWEEPING);
    assert_int_equal(vm_function_named("vm_exec_core.cold").category, CATEGORY_INTERPRETED);
    assert_int_equal(vm_function_named("yjit::core::branch_stub_hit").category,
                     CATEGORY_JIT_COMPILING);
    assert_int_equal(vm_function_named("rb_yjit_fix_mod_fix").category, CATEGORY_VM);
    assert_int_equal(vm_function_named("rb_gc_writebarrier").category, CATEGORY_VM);
    assert_false(vm_function_named("handle_request").is_known);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_belongs_to_the_gem_or_library_that_its_path_shows),
        cmocka_unit_test(a_name_has_no_address_in_it),
        cmocka_unit_test(functions_of_the_vm_are_known_whatever_the_compiler_appended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
