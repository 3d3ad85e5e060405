#include "textflag.h"

#define CONSTANT(name, value) DATA name<>(SB)/4, $value; GLOBL name<>(SB), RODATA|NOPTR, $4

CONSTANT(one, 1.0)
CONSTANT(perColumn, 0.00625)
CONSTANT(epsilon, 0.00001)
// No share is below 2 to this power of the largest, so none is subnormal, which is slow.
CONSTANT(leastPower, -64.0)
// The Taylor series of 2 to the power of x.
CONSTANT(taylor1, 0.69314718056)
CONSTANT(taylor2, 0.24022650696)
CONSTANT(taylor3, 0.05550410866)
CONSTANT(taylor4, 0.00961812911)
CONSTANT(taylor5, 0.00133335581)
CONSTANT(taylor6, 0.00015403530)

// FOLD puts in each lane of x the result of op over all of them.
#define FOLD(op, x, spare) \
	VSHUFF32X4 $0x4e, x, x, spare; op spare, x, x; \
	VSHUFF32X4 $0xb1, x, x, spare; op spare, x, x; \
	VPERMILPS  $0x4e, x, spare;    op spare, x, x; \
	VPERMILPS  $0xb1, x, spare;    op spare, x, x

// ROW does something for each vector of a row of states, with its offset and a register.
#define ROW(do) \
	do(0, Z0); do(64, Z1); do(128, Z2); do(192, Z3); do(256, Z4); \
	do(320, Z5); do(384, Z6); do(448, Z7); do(512, Z8); do(576, Z9)
#define ROW_BYTES 640

#define LOAD(at, z)   VMOVUPS at(SI), z
#define STORE(at, z)  VMOVUPS z, at(DI)
#define SUM(at, z)    VADDPS z, Z10, Z10
#define CENTRE(at, z) VSUBPS Z10, z, z; VFMADD231PS z, z, Z11
#define SCALE(at, z)  VDIVPS Z11, z, z; VMULPS at(BX), z, z; VADDPS (ROW_BYTES+at)(BX), z, z
#define RAISE(at, z)  VMAXPS at(SI), z, z

TEXT ·normalize(SB), NOSPLIT, $0-32
	MOVQ out+0(FP), DI
	MOVQ in+8(FP), SI
	MOVQ rows+16(FP), CX
	MOVQ n+24(FP), BX

row:
	VPXORD      Z10, Z10, Z10
	VPXORD      Z11, Z11, Z11
	ROW(LOAD)
	ROW(SUM)
	FOLD(VADDPS, Z10, Z12)
	VMULPS.BCST perColumn<>(SB), Z10, Z10
	ROW(CENTRE)
	FOLD(VADDPS, Z11, Z12)
	VMULPS.BCST perColumn<>(SB), Z11, Z11
	VADDPS.BCST epsilon<>(SB), Z11, Z11
	VSQRTPS     Z11, Z11
	ROW(SCALE)
	ROW(STORE)
	ADDQ        $ROW_BYTES, SI
	ADDQ        $ROW_BYTES, DI
	DECQ        CX
	JNZ         row
	VZEROUPPER
	RET

TEXT ·strongest(SB), NOSPLIT, $0-16
	MOVQ table+0(FP), DI
	MOVQ rows+8(FP), CX
	MOVQ DI, SI
	ROW(LOAD)

row:
	ROW(RAISE)
	ADDQ $ROW_BYTES, SI
	DECQ CX
	JNZ  row
	ROW(STORE)
	VZEROUPPER
	RET

TEXT ·extent(SB), NOSPLIT, $0-24
	MOVQ   in+0(FP), SI
	MOVQ   count+8(FP), CX
	VPXORD Z0, Z0, Z0
	VPXORD Z1, Z1, Z1

next:
	VMOVUPS (SI), Z2
	VMINPS  64(SI), Z2, Z3
	VMAXPS  64(SI), Z2, Z2
	VMINPS  Z3, Z0, Z0
	VMAXPS  Z2, Z1, Z1
	ADDQ    $128, SI
	SUBQ    $32, CX
	JG      next
	FOLD(VMINPS, Z0, Z2)
	FOLD(VMAXPS, Z1, Z2)
	VMOVSS  X0, low+16(FP)
	VMOVSS  X1, high+20(FP)
	VZEROUPPER
	RET

TEXT ·quantize(SB), NOSPLIT, $0-32
	MOVQ         out+0(FP), DI
	MOVQ         in+8(FP), SI
	MOVQ         count+16(FP), CX
	VBROADCASTSS step+24(FP), Z0
	MOVL         zero+28(FP), AX
	VPBROADCASTD AX, Z1
	VPXORD       Z2, Z2, Z2

next:
	VMOVUPS   (SI), Z3
	VDIVPS    Z0, Z3, Z3
	VCVTPS2DQ Z3, Z3
	VPADDD    Z1, Z3, Z3
	VPMAXSD   Z2, Z3, Z3
	VPMOVUSDB Z3, X3
	VMOVDQU   X3, (DI)
	ADDQ      $64, SI
	ADDQ      $16, DI
	SUBQ      $16, CX
	JG        next
	VZEROUPPER
	RET

// PANEL does something for each vector of a panel, with its offset and its sums in four rows.
#define PANEL(do) \
	do(0, Z0, Z5, Z10, Z15); do(64, Z1, Z6, Z11, Z16); do(128, Z2, Z7, Z12, Z17); \
	do(192, Z3, Z8, Z13, Z18); do(256, Z4, Z9, Z14, Z19)
#define PANEL_BYTES 320

#define BEGIN(at, a, b, c, d) VPMULLD at(BX), Z30, a; VMOVDQA32 a, b; VMOVDQA32 a, c; VMOVDQA32 a, d
#define DOT(at, a, b, c, d) \
	VMOVDQU32 at(R10), Z24; \
	VPDPBUSD Z24, Z20, a; VPDPBUSD Z24, Z21, b; VPDPBUSD Z24, Z22, c; VPDPBUSD Z24, Z23, d
#define CONVERT(z) VCVTDQ2PS z, z; VFMADD213PS Z25, Z24, z
#define FINISH(at, a, b, c, d) \
	VMULPS (PANEL_BYTES+at)(BX), Z31, Z24; VMOVUPS (2*PANEL_BYTES+at)(BX), Z25; \
	CONVERT(a); CONVERT(b); CONVERT(c); CONVERT(d)
#define ADD(at, a, b, c, d) \
	VADDPS at(DI), a, a; VADDPS at(DI)(R8*1), b, b; VADDPS at(DI)(R8*2), c, c; VADDPS at(DI)(R12*1), d, d
#define WRITE(at, a, b, c, d) \
	VMOVUPS a, at(DI); VMOVUPS b, at(DI)(R8*1); VMOVUPS c, at(DI)(R8*2); VMOVUPS d, at(DI)(R12*1)

TEXT ·multiplyPanel(SB), NOSPLIT, $0-65
	MOVQ         out+0(FP), DI
	MOVQ         outStride+8(FP), R8
	MOVQ         in+16(FP), SI
	MOVQ         rows+24(FP), CX
	MOVQ         inputs+32(FP), R9
	MOVQ         p+48(FP), BX
	VBROADCASTSS step+56(FP), Z31
	MOVL         zero+60(FP), AX
	NEGL         AX
	VPBROADCASTD AX, Z30
	SHLQ         $2, R8
	LEAQ         (R8)(R8*2), R12
	LEAQ         (R9)(R9*2), R13

tile:
	MOVQ matrix+40(FP), R10
	MOVQ R9, DX
	PANEL(BEGIN)

four:
	VPBROADCASTD (SI), Z20
	VPBROADCASTD (SI)(R9*1), Z21
	VPBROADCASTD (SI)(R9*2), Z22
	VPBROADCASTD (SI)(R13*1), Z23
	PANEL(DOT)
	ADDQ         $4, SI
	ADDQ         $PANEL_BYTES, R10
	SUBQ         $4, DX
	JG           four
	PANEL(FINISH)
	CMPB         add+64(FP), $0
	JEQ          write
	PANEL(ADD)

write:
	PANEL(WRITE)
	ADDQ R13, SI
	LEAQ (DI)(R8*4), DI
	SUBQ $4, CX
	JG   tile
	VZEROUPPER
	RET

// TILE does something for each row of a tile, with the row's place in a and its two sums.
#define TILE(do) \
	do((SI), Z0, Z1); do((SI)(R8*1), Z2, Z3); do((SI)(R8*2), Z4, Z5); do((SI)(R11*1), Z6, Z7); \
	do((DX), Z8, Z9); do((DX)(R8*1), Z10, Z11); do((DX)(R8*2), Z12, Z13); do((DX)(R11*1), Z14, Z16)

#define CLEAR(a, left, right)    VPXORD left, left, left; VPXORD right, right, right
#define MULTIPLY(a, left, right) VBROADCASTSS a, Z20; VFMADD231PS Z20, Z18, left; VFMADD231PS Z20, Z19, right
#define PUT(a, left, right)      VMOVUPS left, (DI); VMOVUPS right, 64(DI); LEAQ (DI)(R10*4), DI

TEXT ·multiplyTile(SB), NOSPLIT, $0-56
	MOVQ out+0(FP), DI
	MOVQ outStride+8(FP), R10
	MOVQ a+16(FP), SI
	MOVQ aStride+24(FP), R8
	MOVQ b+32(FP), BX
	MOVQ bStride+40(FP), R9
	MOVQ depth+48(FP), CX
	SHLQ $2, R8
	LEAQ (R8)(R8*2), R11
	LEAQ (SI)(R8*4), DX
	TILE(CLEAR)

next:
	VMOVUPS (BX), Z18
	VMOVUPS 64(BX), Z19
	TILE(MULTIPLY)
	ADDQ    $4, SI
	ADDQ    $4, DX
	LEAQ    (BX)(R9*4), BX
	DECQ    CX
	JNZ     next
	TILE(PUT)
	VZEROUPPER
	RET

// QUERIES does something for each row at one column, with its place, its bias's offset and two registers.
#define QUERIES(do) \
	do((SI), 0, Z0, Z16); do((SI)(R8*1), -4, Z1, Z17); do((SI)(R8*2), -8, Z2, Z18); do((SI)(R11*1), -12, Z3, Z19); \
	do((DX), -16, Z4, Z20); do((DX)(R8*1), -20, Z5, Z21); do((DX)(R8*2), -24, Z6, Z22); do((DX)(R11*1), -28, Z7, Z23)

// COLUMNS does that for each 16 columns, with those that count in K1.
#define COLUMNS(label, do) \
	MOVQ DI, SI; LEAQ (DI)(R8*4), DX; MOVQ R9, BX; MOVQ R10, CX; KXNORW K1, K1, K1; \
label: \
	CMPQ CX, $16; JG 2(PC); KMOVW K2, K1; \
	QUERIES(do); \
	ADDQ $64, SI; ADDQ $64, DX; ADDQ $64, BX; SUBQ $16, CX; JG label

#define START(x, at, top, sum) VMOVAPS Z8, top; VPXORD sum, sum, sum
#define BIAS(x, at, top, sum)  VMOVUPS x, Z8; VFMADD213PS at(BX), Z31, Z8; VMOVUPS Z8, x; VMAXPS Z8, top, K1, top
#define PEAK(x, at, top, sum)  FOLD(VMAXPS, top, Z8)
#define POWER(x, at, top, sum) \
	VMOVUPS x, Z8; VSUBPS top, Z8, Z8; VMAXPS Z11, Z8, Z8; \
	VRNDSCALEPS $0, Z8, Z9; VSUBPS Z9, Z8, Z8; VMOVAPS Z30, Z10; \
	VFMADD213PS Z29, Z8, Z10; VFMADD213PS Z28, Z8, Z10; VFMADD213PS Z27, Z8, Z10; \
	VFMADD213PS Z26, Z8, Z10; VFMADD213PS Z25, Z8, Z10; VFMADD213PS Z24, Z8, Z10; \
	VSCALEFPS.Z Z9, Z10, K1, Z10; VMOVUPS Z10, x; VADDPS Z10, sum, sum
#define INVERT(x, at, top, sum) FOLD(VADDPS, sum, Z8); VDIVPS sum, Z24, sum
#define SHARE(x, at, top, sum)  VMULPS x, sum, Z8; VMOVUPS Z8, x

TEXT ·softmax(SB), NOSPLIT, $0-36
	MOVQ         table+0(FP), DI
	MOVQ         stride+8(FP), R8
	MOVQ         count+16(FP), R10
	MOVQ         bias+24(FP), R9
	VBROADCASTSS scale+32(FP), Z31
	SHLQ         $2, R8
	LEAQ         (R8)(R8*2), R11
	VBROADCASTSS one<>(SB), Z24
	VBROADCASTSS taylor1<>(SB), Z25
	VBROADCASTSS taylor2<>(SB), Z26
	VBROADCASTSS taylor3<>(SB), Z27
	VBROADCASTSS taylor4<>(SB), Z28
	VBROADCASTSS taylor5<>(SB), Z29
	VBROADCASTSS taylor6<>(SB), Z30
	VBROADCASTSS leastPower<>(SB), Z11

	// K2 has the columns that count among the last 16.
	MOVQ  R10, CX
	NEGQ  CX
	ANDQ  $15, CX
	MOVL  $0xffff, AX
	SHRL  CX, AX
	KMOVW AX, K2

	MOVL         $0xff800000, AX // minus infinity
	VPBROADCASTD AX, Z8
	QUERIES(START)
	COLUMNS(biases, BIAS)
	QUERIES(PEAK)
	COLUMNS(powers, POWER)
	QUERIES(INVERT)
	COLUMNS(shares, SHARE)
	VZEROUPPER
	RET
