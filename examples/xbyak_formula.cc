// A small JIT on Xbyak that names its code through chiri/jit.h, so that chiri annotate shows the
// generated instructions under the lines of the formula. docs/jit.md has the commands.
//
//     xbyak_formula FILE [ROUNDS]
//
// Each line of FILE is "add", "multiply" or "divide", and a number.
#include <chiri/jit.h>
#include <xbyak/xbyak.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

class Formula : Xbyak::CodeGenerator
{
  public:
    explicit Formula(const char *path) : CodeGenerator(1 << 20)
    {
        std::ifstream source(path);
        if (!source)
            throw std::runtime_error(std::string("cannot read ") + path);
        std::vector<chiri_jit_line> lines;
        uint32_t number = 0;
        for (std::string line; std::getline(source, line);) {
            lines.push_back({ static_cast<uint32_t>(getSize()), ++number });
            if (!compile(line))
                throw std::runtime_error("line " + std::to_string(number) + " is no step: " + line);
        }
        ret();
        chiri_jit_register_lines(getCode(), getSize(), "formula", path, lines.data(), lines.size());
    }

    ~Formula() override
    {
        chiri_jit_unregister(getCode());
    }

    double operator()(double value) const
    {
        return getCode<double (*)(double)>()(value);
    }

  private:
    bool compile(const std::string &line)
    {
        std::string operation;
        double operand = 0;
        if (!(std::istringstream(line) >> operation >> operand))
            return operation.empty();
        uint64_t bits = 0;
        std::memcpy(&bits, &operand, sizeof bits);
        mov(rax, bits);
        movq(xmm1, rax);
        if (operation == "add")
            addsd(xmm0, xmm1);
        else if (operation == "multiply")
            mulsd(xmm0, xmm1);
        else if (operation == "divide")
            divsd(xmm0, xmm1);
        else
            return false;
        return true;
    }
};

int main(int argc, char **argv)
try {
    if (argc < 2)
        throw std::runtime_error("usage: xbyak_formula FILE [ROUNDS]");
    const Formula formula(argv[1]);
    double value = 1;
    for (long rounds = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 100000000; rounds > 0;
         rounds--)
        value = formula(value);
    std::cout << value << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
