/* The symbols are those of real compilers. The names are c++filt's and llvm-cxxfilt's, less what
 * demangle.h says that it leaves out. */
#include "tool/symbols/demangle.h"

#include <string.h>

#include "support/unit.h"

static void check(const char *symbol, const char *name, const char *parameters)
{
    struct buffer output = { 0 };
    buffer_add_string(&output, "> ");
    size_t length = demangle(symbol, &output);
    assert_string_equal(output.bytes + 2 + length, parameters);
    buffer_resize(&output, 2 + length);
    assert_string_equal(output.bytes + 2, name);
    buffer_free(&output);
}

TEST(pieces_and_clones_have_the_name_of_their_function)
{
    check("parse.cold", "parse", "");
    check("parse.cold.12", "parse", "");
    check("parse.part.0.isra.0.cold", "parse", "");
    check("parse.constprop.3", "parse", "");
    check("parse.lto_priv.0", "parse", "");
    check("parse.llvm.8D1C9369", "parse", "");
    check("_ZN2ns5parseEi.part.0", "ns::parse", "(int)");
}

TEST(other_dots_stay)
{
    check("main._omp_fn.0", "main._omp_fn", "");
    check("net/http.(*conn).serve.func1", "net/http.(*conn).serve.func1", "");
    check("pkg.cold.Start", "pkg.cold.Start", "");
    check(".cold", ".cold", "");
    check("runtime.memmove.abi0", "runtime.memmove", "");
    check("gopkg.in/yaml%2ev3.Unmarshal", "gopkg.in/yaml.v3.Unmarshal", "");
}

TEST(cxx_names_lose_results_and_default_arguments)
{
    check("_ZNKSt6vectorIiSaIiEE4sizeEv", "std::vector<int>::size", "() const");
    check("_Z3maxIiET_S0_S0_", "max<int>", "(int, int)");
    check("_Z4nameB5cxx11RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE", "name",
          "(std::string const&)");
    check("_ZNSt3mapIiiSt4lessIiESaISt4pairIKiiEEEixERS3_", "std::map<int, int>::operator[]",
          "(int const&)");
    check("_ZNSt3setIiSt7greaterIiESaIiEE5clearEv", "std::set<int, std::greater<int>>::clear",
          "()");
    check("_ZN12_GLOBAL__N_14workEPFviE", "(anonymous namespace)::work", "(void (*)(int))");
    check("_Z4workIiEN12_GLOBAL__N_11AEv", "work<int>", "()");
    check("_ZThn8_N1A1fEv", "non-virtual thunk to A::f", "()");
}

TEST(brackets_of_cxx_operators_open_nothing)
{
    check("_ZN1AlsEi", "A::operator<<", "(int)");
    check("_ZN1AclEi", "A::operator()", "(int)");
    check("_ZN1AptEv", "A::operator->", "()");
    check("_ZNK1AcvjEv", "A::operator unsigned int", "() const");
    check("_ZltIiEbT_1A", "operator< <int>", "(int, A)");
    check("_Znam", "operator new[]", "(unsigned long)");
    check("_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()", "(int) const");
}

TEST(legacy_rust_names_lose_their_hash)
{
    check("_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17ha86af84d9cc65291E",
          "std::rt::lang_start::{{closure}}", "");
    check("_ZN39_$LT$app..Grid$u20$as$u20$app..Area$GT$4area17h0123456789abcdefE.llvm.42",
          "<app::Grid as app::Area>::area", "");
}

TEST(rust_v0_names_have_their_types)
{
    check("_RNCNvCsatdfoCJcp2e_1k3all0B3_", "k::all::{closure#0}", "");
    check("_RNvCsatdfoCJcp2e_1ku9gre_6ka8i", "k::größe", "");
    check("_RNvYINtCsatdfoCJcp2e_1k4GridKj3_Kb1_Kc78_Kan5_ENtB5_5Shape4areaB5_",
          "<k::Grid<3, true, 'x', -5> as k::Shape>::area", "");
    check("_RINvCsatdfoCJcp2e_1k2idFG_UKCQL0_Ahj4_PeETxEEB2_",
          "k::id::<for<'a> unsafe extern \"C\" fn(&'a mut [u8; 4], *const str) -> (i64,)>", "");
    check("_RINvCsatdfoCJcp2e_1k2idDNtNtNtNtCsgEmfK2I1SDS_"
          "4core4iter6traits8iterator8Iteratorp4ItemhNtNtBu_6marker4SendEL_EB2_",
          "k::id::<dyn core::iter::traits::iterator::Iterator<Item = u8> + core::marker::Send>",
          "");
}

TEST(crystal_names_read_as_in_its_documentation)
{
    check("*Array(Int32)@Array(T)#push<Int32>:Array(Int32)", "Array(Int32)#push", "(Int32)");
    check("*Array(Int32)@Array(T)#<<<Int32>:Array(Int32)", "Array(Int32)#<<", "(Int32)");
    check("*Path#<=><Path>:Int32", "Path#<=>", "(Path)");
    check("*IO::Error@Exception::new<String>:IO::Error", "IO::Error.new", "(String)");
    check("*Crystal::Scheduler::reschedule:Nil", "Crystal::Scheduler.reschedule", "()");
    check("*raise<OverflowError>:NoReturn", "raise", "(OverflowError)");
    check("~proc2Proc(Nil)@/usr/lib/crystal/lib/fiber.cr:126", "block at fiber.cr:126", "");
}

TEST(malformed_symbols_stay_as_they_are)
{
    static const char *const symbols[] = {
        "",     "_Z",       "_ZN3foo", "_R", "_RNvC9short",
        "_RB_", "_RNvB_1a", "_Read",   "*",  "_ZN99999999999999999999aE"
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        check(symbols[i], symbols[i], "");
}

TEST(a_symbol_nested_without_end_is_refused)
{
    struct buffer symbol = { 0 };
    buffer_add_string(&symbol, "_RINvC1a1f");
    for (int i = 0; i < 10000; i++)
        buffer_add_byte(&symbol, 'R');
    buffer_add_string(&symbol, "hE");
    check(symbol.bytes, symbol.bytes, "");
    buffer_free(&symbol);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_and_clones_have_the_name_of_their_function),
        cmocka_unit_test(other_dots_stay),
        cmocka_unit_test(cxx_names_lose_results_and_default_arguments),
        cmocka_unit_test(brackets_of_cxx_operators_open_nothing),
        cmocka_unit_test(legacy_rust_names_lose_their_hash),
        cmocka_unit_test(rust_v0_names_have_their_types),
        cmocka_unit_test(crystal_names_read_as_in_its_documentation),
        cmocka_unit_test(malformed_symbols_stay_as_they_are),
        cmocka_unit_test(a_symbol_nested_without_end_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
