// Runs the bundled digit classifier, as a .lnn file, on a vertical stroke, and succeeds if it sees a one.

#include <linnet/c_api.h>
#include <stdio.h>

enum { kSide = 8 };

int main(int argc, char** argv) {
  float pixels[kSide][kSide] = {{0}};
  for (int row = 0; row < kSide; ++row) pixels[row][3] = pixels[row][4] = 1;
  const linnet_input input = {NULL, {LINNET_FLOAT32, {4, {1, kSide, kSide, 1}}, pixels, sizeof pixels}};

  linnet_model* model = NULL;
  linnet_session* session = NULL;
  linnet_tensor scores;
  linnet_status status = linnet_model_load(argc == 2 ? argv[1] : NULL, &model);
  if (status == LINNET_OK) status = linnet_session_create(model, NULL, &session);
  if (status == LINNET_OK) status = linnet_session_run(session, &input, 1);
  if (status == LINNET_OK) status = linnet_session_output(session, 0, &scores);
  if (status != LINNET_OK) fprintf(stderr, "%s\n", linnet_last_error());

  const bool sees_a_one = status == LINNET_OK && ((const float*)scores.data)[1] > 0.5f;
  linnet_session_free(session);
  linnet_model_free(model);
  return sees_a_one ? 0 : 1;
}
