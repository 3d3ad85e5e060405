#include "textflag.h"

// The assembler has no name for PREFETCHW (AX).
#define PREFETCHW BYTE $0x0F; BYTE $0x0D; BYTE $0x08

// The number of turns depends on the size alone, so that it is predicted.
#define EACH_LINE(FETCH) \
	MOVQ start+0(FP), AX; \
	MOVQ size+8(FP), BX;  \
	ADDQ AX, BX;          \
next:                     \
	FETCH;                \
	ADDQ $64, AX;         \
	CMPQ AX, BX;          \
	JB   next;            \
	LEAQ -1(BX), AX;      \
	FETCH;                \
	RET

// func lines(start unsafe.Pointer, size uintptr)
TEXT ·lines(SB), NOSPLIT, $0-16
	EACH_LINE(PREFETCHT0 (AX))

// func linesForWriting(start unsafe.Pointer, size uintptr)
TEXT ·linesForWriting(SB), NOSPLIT, $0-16
	EACH_LINE(PREFETCHW)

// func pair(a, b unsafe.Pointer)
TEXT ·pair(SB), NOSPLIT, $0-16
	MOVQ       a+0(FP), AX
	MOVQ       b+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (BX)
	RET
