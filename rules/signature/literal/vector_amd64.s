#include "textflag.h"

// Each function here has a twin in Go or in its test, named ...Plain, that says what it does.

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

// NEXTHALF goes on to the next half of a block, of which CX are left. DX has this half's
// marks, R9 the block's so far, and BX the summary.
#define NEXTHALF \
	ORL   DX, R9;  \
	ADDQ  $32, SI; \
	ADDQ  $4, DI;  \
	DECQ  CX;      \
	TESTQ $1, CX;  \
	JNZ   block;   \
	NEGL  R9;      \
	ADCL  BX, BX;  \
	XORL  R9, R9;  \
	TESTQ CX, CX;  \
	JNZ   block

// LANES leaves in out the lanes that allow the byte at offset of each place.
#define LANES(offset, low, high, out) \
	VMOVDQU offset(SI), out;  \
	VPSRLW  $4, out, Y11;     \
	VPAND   Y8, out, out;     \
	VPAND   Y8, Y11, Y11;     \
	VPSHUFB out, low, out;    \
	VPSHUFB Y11, high, Y11;   \
	VPAND   Y11, out, out

// func markSievedAVX2(s *sieve, data []byte, blocks []uint64) uint32
// blocks is not empty.
TEXT ·markSievedAVX2(SB), NOSPLIT, $0-60
	MOVQ s+0(FP), AX
	MOVQ data_base+8(FP), SI
	MOVQ blocks_base+32(FP), DI
	MOVQ blocks_len+40(FP), CX
	VBROADCASTI128 (AX), Y0
	VBROADCASTI128 16(AX), Y1
	VBROADCASTI128 32(AX), Y2
	VBROADCASTI128 48(AX), Y3
	VBROADCASTI128 64(AX), Y4
	VBROADCASTI128 80(AX), Y5
	VBROADCASTI128 96(AX), Y6
	VBROADCASTI128 112(AX), Y7
	MOVL         $15, BX
	VMOVD        BX, X8
	VPBROADCASTB X8, Y8
	VPXOR        Y9, Y9, Y9
	XORL         BX, BX
	XORL         R9, R9
	ADDQ         CX, CX

block:
	LANES(0, Y0, Y1, Y12)
	LANES(1, Y2, Y3, Y10)
	VPAND Y10, Y12, Y12
	LANES(2, Y4, Y5, Y10)
	VPAND Y10, Y12, Y12
	LANES(3, Y6, Y7, Y10)
	VPAND Y10, Y12, Y12
	VPCMPEQB  Y9, Y12, Y12
	VPMOVMSKB Y12, DX
	NOTL DX
	MOVL DX, (DI)
	NEXTHALF
	VZEROUPPER
	MOVL BX, ret+56(FP)
	RET

// FETCH puts in Y10 the filter's word for the nth index on the stack. On many processors,
// eight of these are quicker than one gather.
#define FETCH(n) \
	MOVL         (4*n)(SP), DX;    \
	VPBROADCASTD (R8)(DX*4), Y11;  \
	VPBLENDD     $(1<<n), Y11, Y10, Y10

// HAS leaves ones in place of each hash whose bits the word in Y10 has.
#define HAS(hash) \
	VPAND    Y5, hash, hash;  \
	VPSHUFB  hash, Y13, Y11;  \
	VPAND    Y10, Y11, hash;  \
	VPCMPEQD Y11, hash, hash

// func markStridedAVX2(filter, shift, constants *uint32, data []byte, blocks []uint64) uint32
// blocks is not empty.
TEXT ·markStridedAVX2(SB), NOSPLIT, $32-76
	MOVQ filter+0(FP), R8
	MOVQ shift+8(FP), BX
	MOVQ constants+16(FP), AX
	MOVQ data_base+24(FP), SI
	MOVQ blocks_base+48(FP), DI
	MOVQ blocks_len+56(FP), CX
	VPBROADCASTD (AX), Y0
	VPBROADCASTD 4(AX), Y1
	VPBROADCASTD 8(AX), Y2
	VPBROADCASTD 12(AX), Y3
	VPBROADCASTD 16(AX), Y4
	VPBROADCASTD 20(AX), Y5
	VPBROADCASTD (BX), Y6
	VBROADCASTI128 ·bitOfNibble(SB), Y13
	XORL         BX, BX
	XORL         R9, R9
	ADDQ         CX, CX

block:
	VPOR       (SI), Y0, Y7          // each place's first four bytes
	VPOR       4(SI), Y0, Y8         // and the next four
	VPMULLD    Y1, Y7, Y9
	VPSRLVD    Y6, Y9, Y9
	VMOVDQU    Y9, (SP)
	MOVL       (SP), DX
	VPBROADCASTD (R8)(DX*4), Y10
	FETCH(1)
	FETCH(2)
	FETCH(3)
	FETCH(4)
	FETCH(5)
	FETCH(6)
	FETCH(7)
	VPMULLD    Y2, Y7, Y7            // the hash of four bytes
	VPAND      Y4, Y8, Y9
	VPMULLD    Y3, Y9, Y9
	VPADDD     Y7, Y9, Y9            // of six
	VPMULLD    Y3, Y8, Y8
	VPADDD     Y7, Y8, Y8            // and of eight
	HAS(Y7)
	HAS(Y8)
	HAS(Y9)
	VPOR      Y8, Y7, Y7
	VPOR      Y9, Y7, Y7
	VPMOVMSKB Y7, DX
	ANDL $0x11111111, DX
	MOVL DX, (DI)
	NEXTHALF
	VZEROUPPER
	MOVL BX, ret+72(FP)
	RET

// NEXTBLOCK stores the marks in DX, adds to the summary in BX, and goes on while CX blocks are left.
#define NEXTBLOCK \
	MOVQ  DX, (DI); \
	NEGQ  DX;       \
	ADCL  BX, BX;   \
	ADDQ  $64, SI;  \
	ADDQ  $8, DI;   \
	DECQ  CX;       \
	JNZ   block

// func markFineAVX512(fine *[sieveWidth][128]byte, data []byte, blocks []uint64) uint32
// blocks is not empty.
TEXT ·markFineAVX512(SB), NOSPLIT, $0-60
	MOVQ fine+0(FP), AX
	MOVQ data_base+8(FP), SI
	MOVQ blocks_base+32(FP), DI
	MOVQ blocks_len+40(FP), CX
	VMOVDQU64 (AX), Z0
	VMOVDQU64 64(AX), Z1
	VMOVDQU64 128(AX), Z2
	VMOVDQU64 192(AX), Z3
	VMOVDQU64 256(AX), Z4
	VMOVDQU64 320(AX), Z5
	VMOVDQU64 384(AX), Z6
	VMOVDQU64 448(AX), Z7
	XORL BX, BX

block:
	VMOVDQU64  (SI), Z8
	VMOVDQU64  1(SI), Z9
	VMOVDQU64  2(SI), Z10
	VMOVDQU64  3(SI), Z11
	VPERMI2B   Z1, Z0, Z8
	VPERMI2B   Z3, Z2, Z9
	VPERMI2B   Z5, Z4, Z10
	VPERMI2B   Z7, Z6, Z11
	VPTERNLOGD $0x80, Z10, Z9, Z8    // all three
	VPTESTMB   Z11, Z8, K1
	KMOVQ      K1, DX
	NEXTBLOCK
	VZEROUPPER
	MOVL BX, ret+56(FP)
	RET

// FETCH8 is FETCH for the eight indexes at an offset from R13. Each of K1 to K7 has the bit of its number.
#define FETCH8(offset, out) \
	MOVL         offset(R13), DX;      \
	VPBROADCASTD (R8)(DX*4), out;      \
	MOVL         (offset+4)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K1, out;  \
	MOVL         (offset+8)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K2, out;  \
	MOVL         (offset+12)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K3, out;  \
	MOVL         (offset+16)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K4, out;  \
	MOVL         (offset+20)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K5, out;  \
	MOVL         (offset+24)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K6, out;  \
	MOVL         (offset+28)(R13), DX;  \
	VPBROADCASTD (R8)(DX*4), K7, out

// func markStridedAVX512(filter, shift, constants *uint32, data []byte, blocks []uint64, size int) uint32
// There are 1 to maxBlocks blocks. Places from size on read the filter's first word, as their own would mostly miss the cache.
TEXT ·markStridedAVX512(SB), $1600-84
	MOVQ filter+0(FP), R8
	MOVQ shift+8(FP), BX
	MOVQ constants+16(FP), AX
	MOVQ data_base+24(FP), SI
	MOVQ blocks_base+48(FP), DI
	MOVQ blocks_len+56(FP), CX
	VPBROADCASTD (AX), Z0
	VPBROADCASTD 4(AX), Z1
	VPBROADCASTD 8(AX), Z2
	VPBROADCASTD 12(AX), Z3
	VPBROADCASTD 16(AX), Z4
	VPBROADCASTD (BX), Z6
	VBROADCASTI32X4 ·bitOfNibble(SB), Z5
	MOVQ         $0x1111111111111111, R9
	MOVQ         size+72(FP), R10
	ADDQ         $3, R10
	SHRQ         $2, R10           // the places that are left
	MOVL         $-1, R11
	LEAQ         63(SP), R13
	ANDQ         $-64, R13         // a line of indexes for each block
	MOVQ         CX, R12
	SHLQ         $6, R12
	XORL         AX, AX

index:
	MOVL      $16, DX
	CMPQ      R10, DX
	CMOVQLT   R10, DX
	SUBQ      DX, R10
	BZHIL     DX, R11, DX
	KMOVW     DX, K1
	VPORD     (SI)(AX*1), Z0, Z9
	VPMULLD   Z1, Z9, Z9
	VPSRLVD.Z Z6, Z9, K1, Z9
	VMOVDQA64 Z9, (R13)(AX*1)
	ADDQ      $64, AX
	CMPQ      AX, R12
	JLT       index

	MOVL     $2, DX
	KMOVW    DX, K1
	KSHIFTLW $1, K1, K2
	KSHIFTLW $2, K1, K3
	KSHIFTLW $3, K1, K4
	KSHIFTLW $4, K1, K5
	KSHIFTLW $5, K1, K6
	KSHIFTLW $6, K1, K7
	XORL     BX, BX

block:
	VPORD      (SI), Z0, Z7
	VPORD      4(SI), Z0, Z8
	FETCH8(0, Y10)
	FETCH8(32, Y11)
	VINSERTI64X4 $1, Y11, Z10, Z10
	ADDQ       $64, R13
	VPMULLD    Z2, Z7, Z7
	VPANDD     Z4, Z8, Z9
	VPMULLD    Z3, Z9, Z9
	VPADDD     Z7, Z9, Z9
	VPMULLD    Z3, Z8, Z8
	VPADDD     Z7, Z8, Z8
	VPERMB     Z5, Z7, Z7
	VPERMB     Z5, Z8, Z8
	VPERMB     Z5, Z9, Z9
	VPANDND    Z7, Z10, Z7           // the bits that the word lacks
	VPANDND    Z8, Z10, Z8
	VPANDND    Z9, Z10, Z9
	VPMINUD    Z8, Z7, Z7
	VPMINUD    Z9, Z7, Z7
	VPTESTNMD  Z7, Z7, K0
	KMOVW      K0, DX
	PDEPQ      R9, DX, DX
	NEXTBLOCK
	VZEROUPPER
	MOVL BX, ret+80(FP)
	RET

// func prefetchHomes(slots *gram, indexes []int32)
TEXT ·prefetchHomes(SB), NOSPLIT, $0-32
	MOVQ slots+0(FP), AX
	MOVQ indexes_base+8(FP), SI
	MOVQ indexes_len+16(FP), CX
	JMP  more

next:
	MOVL       (SI)(CX*4), DX
	PREFETCHT0 (AX)(DX*8)

more:
	DECQ CX
	JGE  next
	RET
