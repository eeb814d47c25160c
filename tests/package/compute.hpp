#pragma once

// Whether weft gives the right answer to a small question.
bool weft_trains();
