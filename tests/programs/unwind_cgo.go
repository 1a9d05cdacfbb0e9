// Calls C from Go in three ways, each beneath a function of its own.
package main

/*
#include <time.h>
extern void callBack(void);
static inline long spin(void) {
	struct timespec start, now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
	do {
		for (volatile int i = 0; i < 100000; i++);
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	} while ((now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec < 400000000);
	return 0;
}
static inline void count(long limit) { for (volatile long i = 0; i < limit; i++); }
static inline void call_back_and_count(long limit) { callBack(); count(limit); }
*/
import "C"

var sink int

//go:noinline
func growStack(depth int) int {
	var room [1000]int
	if depth > 0 {
		room[depth] = growStack(depth - 1)
	}
	return room[sink]
}

//export callBack
func callBack() {
	growStack(100)
	for i := 0; i < 100000000; i++ {
		sink &= i
	}
}

// The C code leaves the frame pointer alone.
//
//go:noinline
func short() {
	for i := 0; i < 500; i++ {
		C.count(100000)
	}
}

// The wrapper of a function with a result uses the frame pointer's register.
//
//go:noinline
func long() { sink = int(C.spin()) }

// The goroutine's stack moves during the call.
//
//go:noinline
func moved() { C.call_back_and_count(50000000) }

func main() {
	short()
	long()
	moved()
}
