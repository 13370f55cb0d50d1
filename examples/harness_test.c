/* A gst-check test of gpupyrup, in C.
 *
 *   cc examples/harness_test.c $(pkg-config --cflags --libs gstreamer-check-1.0) -o harness_test
 *   GST_PLUGIN_PATH=target/plugin ./harness_test
 */

#include <gst/check/check.h>

GST_START_TEST (test_a_row_is_doubled)
{
  static const guint8 row[] = { 64, 0, 0, 64 };
  static const guint8 doubled[] = { 48, 32, 8, 0, 8, 32, 56, 64 };
  GstHarness *harness = gst_harness_new ("gpupyrup");

  gst_harness_set_src_caps_str (harness, "video/x-raw,format=GRAY8,width=4,height=1,framerate=30/1");
  GstBuffer *output = gst_harness_push_and_pull (harness, gst_buffer_new_memdup (row, sizeof row));
  fail_unless_equals_int (gst_buffer_memcmp (output, 0, doubled, sizeof doubled), 0);

  gst_buffer_unref (output);
  gst_harness_teardown (harness);
}
GST_END_TEST

static Suite *
gpuvision_suite (void)
{
  Suite *suite = suite_create ("gpuvision");
  TCase *tests = tcase_create ("gpupyrup");

  /* The first run compiles a kernel. */
  tcase_set_timeout (tests, 120);
  tcase_add_test (tests, test_a_row_is_doubled);
  suite_add_tcase (suite, tests);
  return suite;
}

GST_CHECK_MAIN (gpuvision);
