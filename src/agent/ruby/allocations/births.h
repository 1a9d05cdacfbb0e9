/* A number for each counted object that is alive, by its address. The table mirrors Ruby's heap, so
 * a look-up has no search, and a sweep reads it in order. It takes at most an eighth of the size of
 * that heap. One thread at a time may use it. */
#ifndef AGENT_RUBY_ALLOCATIONS_BIRTHS_H
#define AGENT_RUBY_ALLOCATIONS_BIRTHS_H

#include "common/ruby/layout.h"

enum { BIRTHS_NUMBER_LIMIT = 1 << 30 };

/* `number` is not 0. False when it is too large, or there is no memory. */
bool births_add(ruby_value object, uint32_t number);
/* 0 when the object has no number. */
uint32_t births_find(ruby_value object);
/* Removes the object's number. 0 when it has none. */
uint32_t births_take(ruby_value object);

/* Moves each number to where `new_address` says that its object has gone. */
void births_follow(ruby_value (*new_address)(ruby_value object));

void births_renumber(uint32_t (*renumber)(uint32_t number, void *context), void *context);

void births_clear(void);

#endif
