/* The files under test are this program itself, the vDSO, and an object that cc makes. */
#include "tool/symbols/symbolizer.h"

#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "support/unit.h"
#include "tool/model/builder.h"
#include "tool/symbols/elf_file.h"
#include "tool/symbols/elf_object.h"
#include "tool/symbols/source_path.h"
#include "tool/util/file.h"

#define OWN_PATH "/proc/self/exe"

int known_variable = 1;
int known_function(int number);

__attribute__((noinline)) int known_function(int number)
{
    return number + known_variable;
}

static int take_first_bias(struct dl_phdr_info *module, size_t size, void *bias)
{
    (void)size;
    *(uintptr_t *)bias = module->dlpi_addr;
    return 1;
}

static uint64_t in_own_file(const void *address)
{
    uintptr_t bias = 0;
    dl_iterate_phdr(take_first_bias, &bias);
    return (uintptr_t)address - bias;
}

/* With a `warning`, known_function must have no name; without one, its own. */
static void check_identity(struct binary_identity identity, const char *warning)
{
    struct profile *profile = builder_create();
    struct symbolizer *symbolizer = symbolizer_create(profile);
    struct binary *binary = symbolizer_binary(symbolizer, &identity);
    assert_ptr_equal(symbolizer_binary(symbolizer, &identity), binary);
    struct frame_list frames = symbolizer_resolve(binary, in_own_file(known_function));
    const struct function *function =
        &profile->functions.items[profile->frames.items[frames.items[0]].function];
    assert_int_equal(function->flags, warning ? FUNCTION_UNNAMED : 0);
    assert_int_equal(profile->notes.count, warning != NULL);
    if (warning)
        assert_non_null(strstr(profile_string(profile, profile->notes.items[0].text), warning));
    else
        assert_string_equal(profile_string(profile, function->name), "known_function");
    symbolizer_free(symbolizer);
    profile_free(profile);
}

TEST(a_file_is_read_only_when_it_is_the_one_that_ran)
{
    struct elf_file *own = elf_file_open(OWN_PATH);
    int64_t size = (int64_t)cursor_left(&own->contents);
    const uint8_t other_id[20] = { 1, 2, 3 };
    check_identity(
        (struct binary_identity){ OWN_PATH, NULL, own->build_id.bytes, own->build_id.size }, NULL);
    check_identity(
        (struct binary_identity){ OWN_PATH, .size = size, .modified_ns = own->modified_ns }, NULL);
    check_identity((struct binary_identity){ OWN_PATH, NULL, other_id, sizeof other_id },
                   "build id differs");
    check_identity(
        (struct binary_identity){ OWN_PATH, .size = size + 1, .modified_ns = own->modified_ns },
        "has changed");
    check_identity(
        (struct binary_identity){ OWN_PATH, .size = size, .modified_ns = own->modified_ns - 1 },
        "has changed");
    check_identity((struct binary_identity){ "tests/no such file" }, "is gone");
    check_identity((struct binary_identity){ "CMakeLists.txt" }, "is not a 64-bit ELF file");
    check_identity((struct binary_identity){ "tests" }, "is not a 64-bit ELF file");
    elf_file_close(own);
}

TEST(a_path_starts_at_the_root_of_its_process)
{
    check_identity((struct binary_identity){ "/exe", "/proc/self" }, NULL);
    check_identity((struct binary_identity){ OWN_PATH, "tests/no such root" }, "is gone");
}

TEST(a_file_that_has_left_its_root_is_read_where_it_is_held)
{
    check_identity((struct binary_identity){ "/unmounted", "/proc/self", .held_path = OWN_PATH },
                   NULL);
    check_identity((struct binary_identity){ "/unmounted", .size = 1, .held_path = OWN_PATH },
                   "is gone");
}

TEST(symbols_are_found_by_name)
{
    struct profile *profile = builder_create();
    struct symbolizer *symbolizer = symbolizer_create(profile);
    struct binary *binary = symbolizer_binary(symbolizer, &(struct binary_identity){ OWN_PATH });
    uint64_t address = 0;
    assert_true(symbolizer_address_of_symbol(binary, "known_variable", &address));
    assert_int_equal(address, in_own_file(&known_variable));
    assert_false(symbolizer_address_of_symbol(binary, "known", &address));
    symbolizer_free(symbolizer);
    profile_free(profile);
}

TEST(the_vdso_is_named_from_its_image)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header) {
        skip();
        return;
    }
    struct profile *profile = builder_create();
    struct symbolizer *symbolizer = symbolizer_create(profile);
    struct binary_identity identity = { "[vdso]", .image = header,
                                        .image_size = header->e_shoff +
                                                      header->e_shnum * sizeof(Elf64_Shdr) };
    struct binary *binary = symbolizer_binary(symbolizer, &identity);
    uint64_t address = 0;
    assert_true(symbolizer_address_of_symbol(binary, "__vdso_clock_gettime", &address) ||
                symbolizer_address_of_symbol(binary, "__kernel_clock_gettime", &address));
    frame_id id = symbolizer_resolve(binary, address).items[0];
    const struct frame *frame = &profile->frames.items[id];
    assert_non_null(strstr(profile_string(profile, profile->functions.items[frame->function].name),
                           "clock_gettime"));
    assert_int_equal(frame->category, CATEGORY_LIBRARY);
    symbolizer_free(symbolizer);
    profile_free(profile);
}

static void describe_function(void *text, const struct object_function *function)
{
    buffer_format(text, "%s %s:%u;", function->name,
                  function->line_count ? file_base_name(function->lines[0].file) : "",
                  function->line_count ? function->lines[0].line : 0);
    assert_true(function->line_count == 0 || function->lines[0].address == function->address);
    assert_in_range(function->address, 0x7000000, 0x7001000);
}

/* As LLVM's JITs do, it says where the code was put and leaves the relocations undone. */
TEST(an_object_in_memory_has_functions_and_lines)
{
    char path[] = "/tmp/chiri-object-XXXXXX";
    close(mkstemp(path));
    char *command = memory_format("printf '#line 7 \"kernel.c\"\\nint first(void) { return 1; "
                                  "}\\n\\nint second(void) { return 2; }' | cc -g -c -x c -o %s -",
                                  path);
    assert_int_equal(system(command), 0);
    free(command);
    struct buffer image = { 0 };
    struct error error;
    assert_true(file_read(path, SIZE_MAX / 2, &image, &error));
    unlink(path);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image.bytes;
    Elf64_Shdr *sections = (Elf64_Shdr *)(image.bytes + header->e_shoff);
    for (size_t i = 0; i < header->e_shnum; i++)
        sections[i].sh_addr = sections[i].sh_flags & SHF_EXECINSTR ? 0x7000000 : 0;

    struct buffer text = { 0 };
    assert_true(elf_object_read(image.bytes, image.size, describe_function, &text));
    assert_string_equal(buffer_string(&text), "first kernel.c:7;second kernel.c:9;");
    assert_false(elf_object_read(image.bytes + 1, image.size - 1, describe_function, &text));
    buffer_free(&text);
    buffer_free(&image);
}

TEST(a_source_file_has_one_spelling)
{
    struct arena arena = { 0 };
    assert_string_equal(source_path_join(&arena, "/app/build", "../src/./a.h"), "/app/src/a.h");
    assert_string_equal(source_path_join(&arena, "/app/build", "/usr//lib/../include/a.h"),
                        "/usr/include/a.h");
    assert_string_equal(source_path_join(&arena, "./malloc", "./malloc/arena.c"), "malloc/arena.c");
    assert_string_equal(source_path_join(&arena, "./io", "../sysdeps/read.c"), "sysdeps/read.c");
    assert_string_equal(source_path_join(&arena, NULL, "../../a.c"), "../../a.c");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_is_read_only_when_it_is_the_one_that_ran),
        cmocka_unit_test(a_path_starts_at_the_root_of_its_process),
        cmocka_unit_test(a_file_that_has_left_its_root_is_read_where_it_is_held),
        cmocka_unit_test(symbols_are_found_by_name),
        cmocka_unit_test(the_vdso_is_named_from_its_image),
        cmocka_unit_test(an_object_in_memory_has_functions_and_lines),
        cmocka_unit_test(a_source_file_has_one_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
