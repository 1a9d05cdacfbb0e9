/* Spans through the C API. The first argument chooses what to do, and each function says what the
 * profile must show. */
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "chiri/chiri.h"
#include "gauntlet.h"

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static void usual_work(void)
{
    burn_ms(5);
}

__attribute__((noinline)) static void slow_work(void)
{
    burn_ms(100);
}

__attribute__((noinline)) static void outside(void)
{
    burn_ms(50);
}

static void query(void)
{
    chiri_span_end(chiri_span_begin("query")); /* the repeated line */
}

/* 40 requests of 8 queries. One has 30, and is the slowest whatever the machine does to the others.
 * Prints for each the least and the most that it can have taken. */
static void requests(void)
{
    long long longest_ns = 0;
    for (int i = 0; i < 40; i++) {
        long long before_ns = now_ns();
        chiri_span span = chiri_span_begin_labelled("request", "routing");
        long long after_ns = now_ns();
        usual_work();
        chiri_span_rename(span, "request");
        for (int j = 0; j < (i == 39 ? 30 : 8); j++)
            query();
        if (i == 39) {
            slow_work();
            usleep(longest_ns / 1000 + 100000);
        }
        long long least_ns = now_ns() - after_ns;
        chiri_span_end(span);
        long long most_ns = now_ns() - before_ns;
        longest_ns = most_ns > longest_ns ? most_ns : longest_ns;
        printf("%lld %lld\n", least_ns, most_ns);
    }
    outside();
}

static void *in_thread(void *span)
{
    chiri_span_end(*(chiri_span *)span);
    for (int i = 0; i < 100; i++) {
        CHIRI_SPAN("in thread");
    }
    outside();
    return NULL;
}

static jmp_buf jump;

/* Each name counts once, but "in thread" 300 times and "abandoned" never. outside() is in none. */
static void odd_ends(void)
{
    chiri_span around = chiri_span_begin("around threads");
    chiri_span handed = chiri_span_begin("ended elsewhere");
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, in_thread, &handed);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    chiri_span_end(around);
    chiri_span_end(around);
    chiri_span_end(0x123456789);

    volatile chiri_span outer = chiri_span_begin("around jump");
    if (!setjmp(jump)) {
        chiri_span_begin("abandoned");
        longjmp(jump, 1);
    }
    chiri_span_end(outer);
    outside();

    chiri_span forking = chiri_span_begin("around fork");
    if (fork() == 0) {
        outside();
        chiri_span_end(chiri_span_begin("in child"));
        chiri_span_end(forking);
        _exit(0);
    }
    wait(NULL);
    chiri_span_end(forking);
}

/* Two tasks take turns on one thread: usual_work() is in "first", and slow_work() in "second". */
static void tasks(void)
{
    chiri_span first = chiri_span_begin("first");
    chiri_span_switch(0);
    chiri_span second = chiri_span_begin("second");
    chiri_span_switch(first);
    for (int i = 0; i < 10; i++)
        usual_work();
    chiri_span_switch(second);
    chiri_span_end(first);
    slow_work();
    chiri_span_end(second);
}

/* The same with one name for both. The first begins first and ends last. */
static void twins(void)
{
    chiri_span first = chiri_span_begin("twin");
    chiri_span_switch(0);
    chiri_span second = chiri_span_begin("twin");
    slow_work();
    chiri_span_switch(first);
    for (int i = 0; i < 10; i++)
        usual_work();
    chiri_span_end(second);
    usleep(1000);
    chiri_span_end(first);
}

/* `count` spans of one name, and a tenth as many with a name each. A late one of both takes 30 ms.
 */
static void flood(int count)
{
    for (int i = 0; i < count; i++) {
        chiri_span span = chiri_span_begin("same");
        if (i == count - 5)
            usleep(30000);
        chiri_span_end(span);
    }
    for (int i = 0; i < count / 10; i++) {
        char name[32];
        snprintf(name, sizeof name, "name %d", count / 10 - i);
        CHIRI_SPAN(name);
        if (i == count / 10 - 5)
            usleep(30000);
    }
}

/* 200 spans of 5 ms of CPU time, inside one. */
static void steady(void)
{
    CHIRI_SPAN("all");
    for (int i = 0; i < 200; i++) {
        CHIRI_SPAN("step");
        usual_work();
        for (int j = 0; j < 6; j++)
            query();
    }
}

int main(int count, char **words)
{
    if (strcmp(words[1], "requests") == 0)
        requests();
    else if (strcmp(words[1], "odd_ends") == 0)
        odd_ends();
    else if (strcmp(words[1], "tasks") == 0)
        tasks();
    else if (strcmp(words[1], "twins") == 0)
        twins();
    else if (strcmp(words[1], "steady") == 0)
        steady();
    else if (count > 2)
        flood(atoi(words[2]));
    return 0;
}
