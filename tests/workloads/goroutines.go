// One goroutine and the main one do the same work. heavy has three quarters of it.
package main
var sink uint64

func inner(steps int) uint64 {
	state := uint64(1)
	for i := 0; i < steps; i++ {
		state = state*6364136223846793005 + 1 // inner
	}
	return state
}

//go:noinline
func heavy() {
	sink += inner(300000) // heavy
}

//go:noinline
func light() {
	sink += inner(100000)
}

//go:noinline
func drive() {
	for i := 0; i < 400; i++ {
		heavy()
		light()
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
