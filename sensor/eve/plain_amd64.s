#include "textflag.h"

#define SPREAD(bytes, to) MOVQ $bytes, AX; MOVQ AX, to; PUNPCKLQDQ to, to

// CHECK marks in X0 the bytes that are not plain. As signed numbers, those past ASCII are below a blank.
#define CHECK(at) \
	MOVOU   at, X4; \
	MOVO    X1, X5; \
	MOVO    X4, X6; \
	PCMPGTB X4, X5; \
	PCMPEQB X2, X4; \
	PCMPEQB X3, X6; \
	POR     X4, X5; \
	POR     X6, X5; \
	POR     X5, X0

// func allPlainVectors(text string) bool
TEXT ·allPlainVectors(SB), NOSPLIT, $0-17
	MOVQ text_base+0(FP), SI
	MOVQ text_len+8(FP), BX
	LEAQ -16(SI)(BX*1), DI
	PXOR X0, X0
	SPREAD(0x2020202020202020, X1)
	SPREAD(0x2222222222222222, X2)
	SPREAD(0x5C5C5C5C5C5C5C5C, X3)

next:
	CHECK((SI))
	ADDQ $16, SI
	CMPQ SI, DI
	JB   next
	CHECK((DI))
	PMOVMSKB X0, AX
	TESTL    AX, AX
	SETEQ    ret+16(FP)
	RET
