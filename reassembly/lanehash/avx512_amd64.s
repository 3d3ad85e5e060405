#include "go_asm.h"
#include "textflag.h"

// SHA-256 (FIPS 180-4, section 6.2.2) in sixteen lanes of AVX-512. Z0 to Z7 hold the working
// variables, and Z8 to Z14 what is in passing.

// The words of the schedule, in the registers where transposing leaves them.
#define W0 Z16
#define W1 Z18
#define W2 Z17
#define W3 Z19
#define W4 Z20
#define W5 Z22
#define W6 Z21
#define W7 Z23
#define W8 Z24
#define W9 Z26
#define W10 Z25
#define W11 Z27
#define W12 Z28
#define W13 Z30
#define W14 Z29
#define W15 Z31

// Truth tables for VPTERNLOGD.
#define XOR3 $0x96
#define CHOOSE $0xCA
#define MAJORITY $0xE8

// FETCH loads a lane's block, and moves the lane on.
#define FETCH(lane, row) \
	MOVWQZX   (vector_at+2*lane)(DI), AX; \
	MOVWLZX   store_next(SI)(AX*2), BX;   \
	MOVW      BX, (vector_at+2*lane)(DI); \
	SHLQ      $6, AX;                     \
	VMOVDQU32 store_data(SI)(AX*1), row;  \
	VPSHUFB   Z15, row, row

// WORDS transposes four rows within each 128 bits, and QUARTERS by 128 bits.
#define WORDS(a, b, c, d) \
	VPUNPCKLDQ  b, a, Z8;   \
	VPUNPCKHDQ  b, a, Z9;   \
	VPUNPCKLDQ  d, c, Z10;  \
	VPUNPCKHDQ  d, c, Z11;  \
	VPUNPCKLQDQ Z10, Z8, a; \
	VPUNPCKHQDQ Z10, Z8, c; \
	VPUNPCKLQDQ Z11, Z9, b; \
	VPUNPCKHQDQ Z11, Z9, d

#define QUARTERS(a, b, c, d) \
	VSHUFI32X4 $0x88, b, a, Z8;   \
	VSHUFI32X4 $0xDD, b, a, Z9;   \
	VSHUFI32X4 $0x88, d, c, Z10;  \
	VSHUFI32X4 $0xDD, d, c, Z11;  \
	VSHUFI32X4 $0x88, Z10, Z8, a; \
	VSHUFI32X4 $0xDD, Z10, Z8, c; \
	VSHUFI32X4 $0x88, Z11, Z9, b; \
	VSHUFI32X4 $0xDD, Z11, Z9, d

// SIGMA leaves in Z8 the exclusive or of two rotations of x and a third rotation or shift.
#define SIGMA(x, first, second, THIRD, third) \
	VPRORD     $first, x, Z8;  \
	VPRORD     $second, x, Z9; \
	THIRD      $third, x, Z10; \
	VPTERNLOGD XOR3, Z10, Z9, Z8

#define ROUND(a, b, c, d, e, f, g, h, w, index) \
	VPADDD.BCST (4*index)(DX), w, Z11; \
	VPADDD      Z11, h, h;             \
	VMOVDQA32   e, Z12;                \
	VPTERNLOGD  CHOOSE, g, f, Z12;     \
	VPADDD      Z12, h, h;             \
	SIGMA(e, 6, 11, VPRORD, 25);       \
	VPADDD      Z8, h, h;              \
	VPADDD      h, d, d;               \
	VMOVDQA32   c, Z13;                \
	VPTERNLOGD  MAJORITY, a, b, Z13;   \
	SIGMA(a, 2, 13, VPRORD, 22);       \
	VPADDD      Z8, Z13, Z13;          \
	VPADDD      Z13, h, h

// EXTEND replaces a word by the one sixteen rounds later.
#define EXTEND(w, w1, w9, w14) \
	SIGMA(w1, 7, 18, VPSRLD, 3);    \
	VPADDD Z8, w, w;                \
	VPADDD w9, w, w;                \
	SIGMA(w14, 17, 19, VPSRLD, 10); \
	VPADDD Z8, w, w

#define ACCUMULATE(word, z) \
	VPADDD    (vector_state+64*word)(DI), z, z; \
	VMOVDQU32 z, (vector_state+64*word)(DI)

// func compressAVX512(v *vector, s *store, blocks int, constants *[64]uint32, swap *[16]byte)
TEXT ·compressAVX512(SB), NOSPLIT, $0-40
	MOVQ            v+0(FP), DI
	MOVQ            s+8(FP), SI
	MOVQ            blocks+16(FP), CX
	MOVQ            swap+32(FP), AX
	VBROADCASTI32X4 (AX), Z15
	VMOVDQU32       (vector_state+64*0)(DI), Z0
	VMOVDQU32       (vector_state+64*1)(DI), Z1
	VMOVDQU32       (vector_state+64*2)(DI), Z2
	VMOVDQU32       (vector_state+64*3)(DI), Z3
	VMOVDQU32       (vector_state+64*4)(DI), Z4
	VMOVDQU32       (vector_state+64*5)(DI), Z5
	VMOVDQU32       (vector_state+64*6)(DI), Z6
	VMOVDQU32       (vector_state+64*7)(DI), Z7

block:
	FETCH(0, Z16); FETCH(1, Z17); FETCH(2, Z18); FETCH(3, Z19)
	FETCH(4, Z20); FETCH(5, Z21); FETCH(6, Z22); FETCH(7, Z23)
	FETCH(8, Z24); FETCH(9, Z25); FETCH(10, Z26); FETCH(11, Z27)
	FETCH(12, Z28); FETCH(13, Z29); FETCH(14, Z30); FETCH(15, Z31)
	WORDS(Z16, Z17, Z18, Z19)
	WORDS(Z20, Z21, Z22, Z23)
	WORDS(Z24, Z25, Z26, Z27)
	WORDS(Z28, Z29, Z30, Z31)
	QUARTERS(Z16, Z20, Z24, Z28)
	QUARTERS(Z17, Z21, Z25, Z29)
	QUARTERS(Z18, Z22, Z26, Z30)
	QUARTERS(Z19, Z23, Z27, Z31)
	MOVQ constants+24(FP), DX
	MOVQ $3, R8

extending:
	ROUND(Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, W0, 0); EXTEND(W0, W1, W9, W14)
	ROUND(Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z6, W1, 1); EXTEND(W1, W2, W10, W15)
	ROUND(Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z5, W2, 2); EXTEND(W2, W3, W11, W0)
	ROUND(Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z4, W3, 3); EXTEND(W3, W4, W12, W1)
	ROUND(Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z3, W4, 4); EXTEND(W4, W5, W13, W2)
	ROUND(Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z2, W5, 5); EXTEND(W5, W6, W14, W3)
	ROUND(Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z1, W6, 6); EXTEND(W6, W7, W15, W4)
	ROUND(Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z0, W7, 7); EXTEND(W7, W8, W0, W5)
	ROUND(Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, W8, 8); EXTEND(W8, W9, W1, W6)
	ROUND(Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z6, W9, 9); EXTEND(W9, W10, W2, W7)
	ROUND(Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z5, W10, 10); EXTEND(W10, W11, W3, W8)
	ROUND(Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z4, W11, 11); EXTEND(W11, W12, W4, W9)
	ROUND(Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z3, W12, 12); EXTEND(W12, W13, W5, W10)
	ROUND(Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z2, W13, 13); EXTEND(W13, W14, W6, W11)
	ROUND(Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z1, W14, 14); EXTEND(W14, W15, W7, W12)
	ROUND(Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z0, W15, 15); EXTEND(W15, W0, W8, W13)
	ADDQ $64, DX
	DECQ R8
	JNZ  extending

	ROUND(Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, W0, 0)
	ROUND(Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z6, W1, 1)
	ROUND(Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z5, W2, 2)
	ROUND(Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z4, W3, 3)
	ROUND(Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z3, W4, 4)
	ROUND(Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z2, W5, 5)
	ROUND(Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z1, W6, 6)
	ROUND(Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z0, W7, 7)
	ROUND(Z0, Z1, Z2, Z3, Z4, Z5, Z6, Z7, W8, 8)
	ROUND(Z7, Z0, Z1, Z2, Z3, Z4, Z5, Z6, W9, 9)
	ROUND(Z6, Z7, Z0, Z1, Z2, Z3, Z4, Z5, W10, 10)
	ROUND(Z5, Z6, Z7, Z0, Z1, Z2, Z3, Z4, W11, 11)
	ROUND(Z4, Z5, Z6, Z7, Z0, Z1, Z2, Z3, W12, 12)
	ROUND(Z3, Z4, Z5, Z6, Z7, Z0, Z1, Z2, W13, 13)
	ROUND(Z2, Z3, Z4, Z5, Z6, Z7, Z0, Z1, W14, 14)
	ROUND(Z1, Z2, Z3, Z4, Z5, Z6, Z7, Z0, W15, 15)

	ACCUMULATE(0, Z0); ACCUMULATE(1, Z1); ACCUMULATE(2, Z2); ACCUMULATE(3, Z3)
	ACCUMULATE(4, Z4); ACCUMULATE(5, Z5); ACCUMULATE(6, Z6); ACCUMULATE(7, Z7)
	DECQ CX
	JNZ  block
	VZEROUPPER
	RET
