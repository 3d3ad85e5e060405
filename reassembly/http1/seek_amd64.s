#include "textflag.h"

#define SPREAD(bytes, to) MOVQ $bytes, AX; MOVQ AX, to; PUNPCKLQDQ to, to

// MARKS puts in AX a bit for each byte that X4 and X5 have marked.
#define MARKS PMOVMSKB X4, AX; PMOVMSKB X5, DX; SHLL $16, DX; ORL DX, AX

#define ENDS(at, marks) MOVOU at, marks; MOVO marks, X6; PCMPEQB X1, marks; PCMPEQB X2, X6; POR X6, marks

// func seekLineEnd(data []byte) (colon, end int)
TEXT ·seekLineEnd(SB), NOSPLIT, $0-40
	MOVQ data_base+0(FP), SI
	MOVQ data_len+8(FP), BX
	MOVQ $-1, R8
	MOVQ $-1, R9
	ANDQ $-32, BX
	JZ   done
	SPREAD(0x3A3A3A3A3A3A3A3A, X0)
	SPREAD(0x0D0D0D0D0D0D0D0D, X1)
	SPREAD(0x0A0A0A0A0A0A0A0A, X2)
	MOVOU   (SI), X4
	MOVOU   16(SI), X5
	PCMPEQB X0, X4
	PCMPEQB X0, X5
	MARKS
	BSFL    AX, DX
	CMOVQNE DX, R8
	XORL    CX, CX

next:
	ENDS((SI)(CX*1), X4)
	ENDS(16(SI)(CX*1), X5)
	MARKS
	JNZ  found
	ADDQ $32, CX
	CMPQ CX, BX
	JB   next
	JMP  done

found:
	BSFL AX, AX
	LEAQ (CX)(AX*1), R9

done:
	MOVQ R8, colon+24(FP)
	MOVQ R9, end+32(FP)
	RET
