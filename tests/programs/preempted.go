// Needs Go's own SIGURG: a loop without calls can be stopped for a collection by nothing else.
package main

import "C"

import (
	"fmt"
	"runtime"
)

//go:noinline
func spin() {
	for {
	}
}

func main() {
	go spin()
	for i := 0; i < 40; i++ {
		runtime.GC()
	}
	fmt.Println("ok")
}
