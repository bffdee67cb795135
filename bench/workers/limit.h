#ifndef BENCH_LIMIT_H
#define BENCH_LIMIT_H

/* Does nothing but multiply-adds on registers for some milliseconds, and returns how many. */
float count_multiply_adds(void);

#endif
