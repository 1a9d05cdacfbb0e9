#include "common/base/secrets.h"

#include "common/base/command_line.h"
#include "support/unit.h"

static void assert_masked(const char *line, const char *expected)
{
    char masked[512];
    struct text text = text_over(masked, sizeof masked);
    secrets_mask(&text, line);
    assert_string_equal(masked, expected);
}

TEST(masks_secrets_and_only_them)
{
    static const char *const lines[][2] = {
        { "app --password=hunter2 --fast", "app --password=*** --fast" },
        { "app --password hunter2 in.txt", "app --password *** in.txt" },
        { "app --db-passwd 'a b'\\''c' --token=x y", "app --db-passwd '***' --token=*** y" },
        { "app '--secret=a b'\\''c' next", "app '--secret=***' next" },
        { "app --api-key=k --apiKey k -token k", "app --api-key=*** --apiKey *** -token ***" },
        { "env PGPASSWORD=x AWS_SECRET_ACCESS_KEY=y DB_PASS=abc A=b psql",
          "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** DB_PASS=*** A=b psql" },
        { "java -Djavax.net.ssl.keyStorePassword=x App",
          "java -Djavax.net.ssl.keyStorePassword=*** App" },
        { "app --key=9f8e7d6c5b4a39281706 --auth=me:abc", "app --key=*** --auth=***" },
        { "app postgres://me:hunter2@db:5432/x", "app postgres://me:***@db:5432/x" },
        { "app --url=redis://:p@ss@db/0", "app --url=redis://:***@db/0" },
        { "app amqp://me:a/b#c@db/@x", "app amqp://me:***@db/@x" },
        { "app amqp://me:1234@a,amqp://you:x@b", "app amqp://me:***@a,amqp://you:***@b" },
        { "app postgres://me:hunt...", "app postgres://me:***" },
        { "app 'https://x/y?a=1&access_token=t&b=2'",
          "app 'https://x/y?a=1&access_token=***&b=2'" },
        { "app 'Server=a;Password=b c;Db=d'", "app 'Server=a;Password=***;Db=d'" },
        { "mount -o user=a,password=b,ro", "mount -o user=a,password=***,ro" },
        { "sh -c 'TOKEN=x app --password y -v'", "sh -c 'TOKEN=*** app --password *** -v'" },
        { "sh -c 'app --password '\\''a b'\\'' --secret=\"c d\" -v' --token x",
          "sh -c 'app --password '\\''***'\\'' --secret=\"***\" -v' --token ***" },
        { "app '{\"user\":\"a\",\"password\": \"b\\\"c\"}'",
          "app '{\"user\":\"a\",\"password\": \"***\"}'" },
        { "curl -H 'Authorization: Bearer x' -u me:y url",
          "curl -H 'Authorization: Bearer ***' -u me:*** url" },
        { "curl -H X-Api-Key: x url", "curl -H X-Api-Key: *** url" },
        { "/usr/bin/mysql -uroot -phunter2 -P3306 db", "/usr/bin/mysql -uroot -p*** -P3306 db" },
        { "mysql '-pa b' db", "mysql '-p***' db" },
        { "sshpass -p x ssh -p 22 host", "sshpass -p *** ssh -p 22 host" },
        { "redis-cli -a x -p 6379", "redis-cli -a *** -p 6379" },
        { "app ghp_abcdefghij0123456789 x", "app *** x" },
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_masked(lines[i][0], lines[i][1]);
        assert_masked(lines[i][1], lines[i][1]);
    }
}

TEST(leaves_ordinary_arguments)
{
    static const char *const lines[] = {
        "app --password-file=/run/x --token-limit=50 --max-tokens 100 --tokenizer=bpe --passes=3",
        "app --no-password db --password --verbose --use-token=true --password=",
        "sort --key=2 --key name --key=/etc/ssl/a1b2c3d4e5f6g7h8.pem --author=me --auth=trust",
        "ffmpeg -pass 1 --bypass=cache --compass north PWD=/srv --keyboard=us",
        "app http://host:8080/users/@me ssh://git@host:22/x http://[::1]:80/a@b file:///a:b@c",
        "mysql -p db; mkdir -pv a; docker run -u 1000:1000 -p 80:80",
        "ruby -e 'token = Token::Parser.new(token: 1); p token == 2' rake secret:generate",
        "cc -c token.c -o secret sk-learn it's \"open",
        "puma 6.4.2 (tcp://0.0.0.0:3000) [app]",
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_masked(lines[i], lines[i]);
}

TEST(keeps_the_bounds_of_arguments)
{
    static const char arguments[] = "app\0--password\0a b\0\0it's\0";
    char line[COMMAND_LINE_BYTES];
    command_line_from_proc(line, arguments, sizeof arguments - 1);
    assert_string_equal(line, "app --password '***' '' 'it'\\''s'");
    command_line_from_proc(line, "puma: worker 1\0\0", 16);
    assert_string_equal(line, "puma: worker 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(masks_secrets_and_only_them),
        cmocka_unit_test(leaves_ordinary_arguments),
        cmocka_unit_test(keeps_the_bounds_of_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
