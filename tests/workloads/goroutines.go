// One goroutine and the main one do the same work. heavy has three quarters of it.
package main

import "math/rand"

var sink uint64

func inner(steps int) uint64 {
	state := uint64(1)
	for i := 0; i < steps; i++ {
		state = state*6364136223846793005 + 1 // inner
	}
	return state
}

//go:noinline
func heavy(steps int) {
	sink += inner(3 * steps) // heavy
}

//go:noinline
func light(steps int) {
	sink += inner(steps)
}

//go:noinline
func drive() {
	for i := 0; i < 400; i++ {
		steps := rand.Intn(200000) // equal rounds could fall in with the sampling period
		heavy(steps)
		light(steps)
	}
}

func main() {
	done := make(chan bool)
	go func() {
		drive()
		done <- true
	}()
	<-done
	drive()
}
