#include "go_asm.h"
#include "textflag.h"

// SHA-256 in two lanes, with the processor's own instructions for it. Each waits for the one
// before, which leaves room for those of a second stream.

// The instructions want a state in two halves, as the words f e b a and h g d c.
#define STATE(word, lane) (vector_state+64*word+4*lane)(DI)

#define GATHER(lane, a, b, e, f, half) \
	MOVL   STATE(f, lane), half;     \
	PINSRD $1, STATE(e, lane), half; \
	PINSRD $2, STATE(b, lane), half; \
	PINSRD $3, STATE(a, lane), half

#define SCATTER(lane, a, b, e, f, half) \
	MOVL   half, STATE(f, lane);     \
	PEXTRD $1, half, STATE(e, lane); \
	PEXTRD $2, half, STATE(b, lane); \
	PEXTRD $3, half, STATE(a, lane)

// FETCH loads a lane's block, and moves the lane on.
#define FETCH(lane, w0, w1, w2, w3) \
	MOVWQZX (vector_at+2*lane)(DI), AX;   \
	MOVWLZX store_next(SI)(AX*2), BX;     \
	MOVW    BX, (vector_at+2*lane)(DI);   \
	SHLQ    $6, AX;                       \
	MOVOU   (store_data+0)(SI)(AX*1), w0;  \
	MOVOU   (store_data+16)(SI)(AX*1), w1; \
	MOVOU   (store_data+32)(SI)(AX*1), w2; \
	MOVOU   (store_data+48)(SI)(AX*1), w3; \
	PSHUFB  X14, w0;                      \
	PSHUFB  X14, w1;                      \
	PSHUFB  X14, w2;                      \
	PSHUFB  X14, w3

// ROUNDS does four.
#define ROUNDS(abef, cdgh, w, index) \
	MOVOU       (16*index)(DX), X0; \
	PADDD       w, X0;              \
	SHA256RNDS2 X0, abef, cdgh;     \
	PSHUFD      $0x0E, X0, X0;      \
	SHA256RNDS2 X0, cdgh, abef

// EXTEND replaces the oldest four words of the schedule by the next four.
#define EXTEND(w0, w1, w2, w3) \
	SHA256MSG1 w1, w0;      \
	MOVO       w3, X13;     \
	PALIGNR    $4, w2, X13; \
	PADDD      X13, w0;     \
	SHA256MSG2 w3, w0

#define ACCUMULATE(at, half) MOVOU at(SP), X13; PADDD X13, half

// func compressPair(v *vector, s *store, blocks int, constants *[64]uint32, swap *[16]byte)
TEXT ·compressPair(SB), NOSPLIT, $64-40
	MOVQ  v+0(FP), DI
	MOVQ  s+8(FP), SI
	MOVQ  blocks+16(FP), CX
	MOVQ  swap+32(FP), AX
	MOVOU (AX), X14
	GATHER(0, 0, 1, 4, 5, X1); GATHER(0, 2, 3, 6, 7, X2)
	GATHER(1, 0, 1, 4, 5, X7); GATHER(1, 2, 3, 6, 7, X8)

block:
	MOVOU X1, 0(SP)
	MOVOU X2, 16(SP)
	MOVOU X7, 32(SP)
	MOVOU X8, 48(SP)
	MOVQ  constants+24(FP), DX
	FETCH(0, X3, X4, X5, X6)
	FETCH(1, X9, X10, X11, X12)
	ROUNDS(X1, X2, X3, 0)
	ROUNDS(X7, X8, X9, 0)
	ROUNDS(X1, X2, X4, 1)
	ROUNDS(X7, X8, X10, 1)
	ROUNDS(X1, X2, X5, 2)
	ROUNDS(X7, X8, X11, 2)
	ROUNDS(X1, X2, X6, 3)
	ROUNDS(X7, X8, X12, 3)
	MOVQ $3, R8

extending:
	ADDQ $64, DX
	EXTEND(X3, X4, X5, X6); ROUNDS(X1, X2, X3, 0)
	EXTEND(X9, X10, X11, X12); ROUNDS(X7, X8, X9, 0)
	EXTEND(X4, X5, X6, X3); ROUNDS(X1, X2, X4, 1)
	EXTEND(X10, X11, X12, X9); ROUNDS(X7, X8, X10, 1)
	EXTEND(X5, X6, X3, X4); ROUNDS(X1, X2, X5, 2)
	EXTEND(X11, X12, X9, X10); ROUNDS(X7, X8, X11, 2)
	EXTEND(X6, X3, X4, X5); ROUNDS(X1, X2, X6, 3)
	EXTEND(X12, X9, X10, X11); ROUNDS(X7, X8, X12, 3)
	DECQ R8
	JNZ  extending

	ACCUMULATE(0, X1); ACCUMULATE(16, X2); ACCUMULATE(32, X7); ACCUMULATE(48, X8)
	DECQ CX
	JNZ  block
	SCATTER(0, 0, 1, 4, 5, X1); SCATTER(0, 2, 3, 6, 7, X2)
	SCATTER(1, 0, 1, 4, 5, X7); SCATTER(1, 2, 3, 6, 7, X8)
	RET
