// Spends its time in main.hash, called from main.worker in two goroutines, and makes garbage so
// that the runtime's own stacks are sampled too.
package main

import "sync"

var kept [64][]*int

//go:noinline
func hash(value uint64) uint64 {
	for i := 0; i < 20000; i++ {
		value = value*6364136223846793005 + 1
	}
	return value
}

//go:noinline
func worker(number int, done *sync.WaitGroup) {
	value := uint64(number)
	for i := 0; i < 12000; i++ {
		value = hash(value)
		kept[number*32+i%32] = make([]*int, 1000+value%2)
	}
	done.Done()
}

func main() {
	var done sync.WaitGroup
	done.Add(2)
	go worker(0, &done)
	go worker(1, &done)
	done.Wait()
}
