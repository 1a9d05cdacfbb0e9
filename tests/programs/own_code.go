// Nearly all time is spent inside the standard library, for sortWords.
package main

import (
	"fmt"
	"sort"
	"strconv"
)

//go:noinline
func sortWords() int {
	words := make([]string, 300000)
	for i := range words {
		words[i] = strconv.Itoa(i * 7919 % 100003)
	}
	sort.Strings(words)
	return len(words)
}

func main() {
	fmt.Println(sortWords() + sortWords() + sortWords())
}
