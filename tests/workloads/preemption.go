// A collection must stop a goroutine that makes no calls, which Go does by sending it SIGURG.
package main

import "C" // With this, Go starts threads and handles signals through libc.

import "runtime"

func main() {
	started := make(chan bool)
	go func() {
		started <- true
		for {
		}
	}()
	<-started
	for i := 0; i < 3; i++ {
		runtime.GC()
	}
	println("collected")
}
