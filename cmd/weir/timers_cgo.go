package main

/*
#include <string.h>
#include <sys/prctl.h>

// Only glibc gives a constructor the arguments.
#ifdef __GLIBC__
// This runs before Go has started a thread, which spares relaxTimers a second start of the program.
__attribute__((constructor)) static void relax_timers(int argc, char **argv) {
	if (argc > 1 && (strcmp(argv[1], "replay") == 0 || strcmp(argv[1], "live") == 0)) {
		prctl(PR_SET_TIMERSLACK, 1000000UL);
	}
}
#endif
*/
import "C"
