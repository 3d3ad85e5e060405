#include "textflag.h"

// The bit of each high nibble of ASCII, then the mask of a nibble.
DATA constants<>+0(SB)/8, $0x8040201008040201
DATA constants<>+8(SB)/8, $0
DATA constants<>+16(SB)/4, $0x0f0f0f0f
GLOBL constants<>(SB), RODATA|NOPTR, $20

// HALF sets a bit of outside for each of 32 bytes that is no ASCII member, and of high for each that is not ASCII.
#define HALF(offset, outside, high) \
	VMOVDQU   offset(SI), Y3; \
	VPMOVMSKB Y3, high;       \
	VPSHUFB   Y3, Y0, Y4;     \
	VPSRLW    $4, Y3, Y3;     \
	VPAND     Y2, Y3, Y3;     \
	VPSHUFB   Y3, Y1, Y3;     \
	VPAND     Y3, Y4, Y3;     \
	VPCMPEQB  Y5, Y3, Y3;     \
	VPMOVMSKB Y3, outside

// func membersAVX2(s *charSet, b *byte) uint64
TEXT ·membersAVX2(SB), NOSPLIT, $0-24
	MOVQ           s+0(FP), DI
	MOVQ           b+8(FP), SI
	VBROADCASTI128 (DI), Y0
	VBROADCASTI128 constants<>+0(SB), Y1
	VPBROADCASTD   constants<>+16(SB), Y2
	VPXOR          Y5, Y5, Y5
	HALF(0, AX, BX)
	HALF(32, CX, DX)
	SHLQ           $32, CX
	SHLQ           $32, DX
	ORQ            CX, AX
	ORQ            DX, BX
	NOTQ           AX
	ANDQ           16(DI), BX
	ORQ            BX, AX
	MOVQ           AX, ret+16(FP)
	VZEROUPPER
	RET
