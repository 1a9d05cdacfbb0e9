#include "tool/model/language.h"

#include "tool/model/facts.h"

const struct language languages[LANGUAGE_COUNT] = {
    [LANGUAGE_RUBY] = { "Ruby", FACT_RUBY, "Ruby interpreted", "[not in Ruby]", "ruby_lines",
                        "<internal:", .sources = "*.rb",
                        .library_paths =
                            "<internal:* (eval) */gems/*-[0-9]*.[0-9]*/* */bundler/gems/* "
                            "*/extensions/*-linux*/* "
                            "*/ruby/[0-9].[0-9].[0-9]*/* */vendor_ruby/* */site_ruby/*",
                        .installed_paths = "*/lib/ruby/* */lib/gems/*",
                        .file_body = "<top (required)>",
                        .phases = "ruby_setup ruby_options ruby_run_node ruby_cleanup" },
    [LANGUAGE_PYTHON] = { "Python", "python", "Python interpreted", "[not in Python]",
                          "python_lines", "<frozen ", .sources = "*.py <frozen?*",
                          .library_paths =
                              "<frozen?* <string> <attrs?* */site-packages/* */dist-packages/* "
                              "*/lib*/python3.[0-9]*/* */python3[0-9]*.zip/*",
                          .installed_paths = "*/lib*/python3.[0-9]*/*.py", .file_body = "<module>",
                          .folder_file = "__init__.py", .command_file = "<string>",
                          .phases = "Py_BytesMain Py_Main Py_RunMain Py_Initialize* Py_Finalize*" },
};

const struct language *language_of_function(const struct function *function)
{
    unsigned id = function->flags >> FUNCTION_LANGUAGE_SHIFT;
    return function->kind == FUNCTION_INTERPRETED && id < LANGUAGE_COUNT ? &languages[id] : NULL;
}

const struct language *language_recorded(const struct profile *profile)
{
    for (size_t id = 0; id < LANGUAGE_COUNT; id++) {
        if (facts_find(profile, languages[id].keyword))
            return &languages[id];
    }
    return NULL;
}

const struct language *language_of_profile(const struct profile *profile)
{
    const struct language *language = language_recorded(profile);
    for (size_t i = 0; !language && i < profile->functions.count; i++)
        language = language_of_function(&profile->functions.items[i]);
    return language ? language : &languages[0];
}

const char *language_category_name(const struct profile *profile, enum category category)
{
    return category == CATEGORY_INTERPRETED ? language_of_profile(profile)->category
                                            : category_name(category);
}
