#include "textflag.h"

// Each function here has a twin in Go, named ...Plain, that says what it does.

// func findPairAVX2(first, second []byte, a, b, fold byte) int
// first has at least 32 bytes. The last block overlaps the one before it.
TEXT ·findPairAVX2(SB), NOSPLIT, $0-64
	MOVQ first_base+0(FP), SI
	MOVQ first_len+8(FP), CX
	MOVQ second_base+24(FP), DI
	LEAQ a+48(FP), AX
	VPBROADCASTB (AX), Y0
	VPBROADCASTB 1(AX), Y1
	VPBROADCASTB 2(AX), Y2
	SUBQ $32, CX
	XORQ AX, AX

block:
	VPOR      (SI)(AX*1), Y2, Y3
	VPOR      (DI)(AX*1), Y2, Y4
	VPCMPEQB  Y0, Y3, Y3
	VPCMPEQB  Y1, Y4, Y4
	VPAND     Y3, Y4, Y3
	VPMOVMSKB Y3, DX
	TESTL     DX, DX
	JNZ       found
	ADDQ      $32, AX
	CMPQ      AX, CX
	JLE       block
	SUBQ      $32, AX
	CMPQ      AX, CX
	MOVQ      CX, AX
	JNE       block
	VZEROUPPER
	MOVQ      $-1, ret+56(FP)
	RET

found:
	BSFL DX, DX
	ADDQ DX, AX
	VZEROUPPER
	MOVQ AX, ret+56(FP)
	RET

// LANES leaves in Y10 the lanes that allow the byte at offset of each place.
#define LANES(offset, low, high) \
	VMOVDQU offset(SI)(AX*1), Y10; \
	VPSRLW  $4, Y10, Y11;          \
	VPAND   Y8, Y10, Y10;          \
	VPAND   Y8, Y11, Y11;          \
	VPSHUFB Y10, low, Y10;         \
	VPSHUFB Y11, high, Y11;        \
	VPAND   Y10, Y11, Y10

// func siftAVX2(s *sieve, data []byte) (at int, places uint32)
TEXT ·siftAVX2(SB), NOSPLIT, $0-44
	MOVQ s+0(FP), DI
	MOVQ data_base+8(FP), SI
	MOVQ data_len+16(FP), CX
	XORQ AX, AX
	XORL DX, DX
	SUBQ $35, CX
	JLT  done
	VBROADCASTI128 (DI), Y0
	VBROADCASTI128 16(DI), Y1
	VBROADCASTI128 32(DI), Y2
	VBROADCASTI128 48(DI), Y3
	VBROADCASTI128 64(DI), Y4
	VBROADCASTI128 80(DI), Y5
	VBROADCASTI128 96(DI), Y6
	VBROADCASTI128 112(DI), Y7
	MOVL         $15, BX
	VMOVD        BX, X8
	VPBROADCASTB X8, Y8
	VPXOR        Y9, Y9, Y9

block:
	LANES(0, Y0, Y1)
	VMOVDQA Y10, Y12
	LANES(1, Y2, Y3)
	VPAND   Y10, Y12, Y12
	LANES(2, Y4, Y5)
	VPAND   Y10, Y12, Y12
	LANES(3, Y6, Y7)
	VPAND   Y10, Y12, Y12
	VPCMPEQB  Y9, Y12, Y12
	VPMOVMSKB Y12, DX
	XORL      $-1, DX
	JNZ       leave
	ADDQ      $32, AX
	CMPQ      AX, CX
	JLE       block

leave:
	VZEROUPPER

done:
	MOVQ AX, at+32(FP)
	MOVL DX, places+40(FP)
	RET

// PROBE jumps to done if the filter has both bits of the hash at AX, and else moves AX on.
#define PROBE \
	MOVQ  (SI)(AX*1), DX;  \
	ORQ   R10, DX;         \
	IMULQ R8, DX;          \
	RORXQ $44, DX, R12;    \
	RORXQ $38, DX, R13;    \
	SHRQ  $50, DX;         \
	ANDL  R11, DX;         \
	MOVQ  (DI)(DX*8), DX;  \
	SHRXQ R12, DX, R12;    \
	SHRXQ R13, DX, R13;    \
	ANDL  R12, R13;        \
	TESTB $1, R13;         \
	JNZ   done;            \
	ADDQ  R9, AX

// func skipStridedBMI2(filter []uint64, multiplier uint64, stride int, data []byte, at int) int
TEXT ·skipStridedBMI2(SB), NOSPLIT, $0-80
	MOVQ filter_base+0(FP), DI
	MOVQ filter_len+8(FP), R11
	DECQ R11
	MOVQ multiplier+24(FP), R8
	MOVQ stride+32(FP), R9
	MOVQ data_base+40(FP), SI
	MOVQ data_len+48(FP), CX
	MOVQ at+64(FP), AX
	MOVQ $0x2020202020202020, R10
	SUBQ $8, CX                    // the last place with eight bytes
	LEAQ (R9)(R9*2), DX
	MOVQ CX, BX
	SUBQ DX, BX                    // the last place from which four can be tried
	CMPQ AX, BX
	JGT  single
	PCALIGN $32

four:
	PROBE
	PROBE
	PROBE
	PROBE
	CMPQ AX, BX
	JLE  four

single:
	CMPQ AX, CX
	JGT  done
	PROBE
	JMP  single

done:
	MOVQ AX, ret+72(FP)
	RET
