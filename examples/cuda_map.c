// Reads frames where they lie on an NVIDIA GPU, as a TensorRT app would. Here CUDA only copies each frame out, and that
// is compared with an ordinary map.
//
//   nvcc examples/cuda_map.c $(pkg-config --cflags-only-I --libs gstreamer-app-1.0) -o cuda_map

#include <cuda_runtime_api.h>
#include <gst/app/gstappsink.h>
#include <string.h>

// This is GST_MAP_CUDA of <gst/cuda/gstcudamemory.h>, whose library the app does not need.
#define MAP_CUDA (GST_MAP_FLAG_LAST << 1)

int main(void) {
    gst_init(NULL, NULL);
    GstElement *pipeline = gst_parse_launch(
        "videotestsrc num-buffers=100 pattern=snow ! gpuconvertscale ! video/x-raw,format=RGBP_F32LE,width=640,height=640"
        " ! appsink name=sink sync=false max-buffers=2", NULL);
    GstElement *sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
    gst_element_set_state(pipeline, GST_STATE_PLAYING);

    int equal = 0;
    for (GstSample *sample; (sample = gst_app_sink_pull_sample(GST_APP_SINK(sink))); gst_sample_unref(sample)) {
        // Map the memory and not the buffer. Where the map fails, gst_buffer_map() would return a copy on the host.
        GstMemory *memory = gst_buffer_peek_memory(gst_sample_get_buffer(sample), 0);
        GstMapInfo on_gpu, on_host;
        if (!gst_memory_map(memory, &on_gpu, GST_MAP_READ | MAP_CUDA)) g_error("This device cannot share with CUDA");
        void *copy = g_malloc(on_gpu.size);
        // CUDA has to have finished with the frame before it is unmapped. This copy waits by itself.
        if (cudaMemcpy(copy, on_gpu.data, on_gpu.size, cudaMemcpyDeviceToHost) != cudaSuccess) g_error("CUDA failed");
        gst_memory_unmap(memory, &on_gpu);

        if (!gst_memory_map(memory, &on_host, GST_MAP_READ)) g_error("The frame failed");
        equal += memcmp(copy, on_host.data, on_host.size) == 0;
        gst_memory_unmap(memory, &on_host);
        g_free(copy);
    }
    g_print("%d of 100 frames are equal\n", equal);
    gst_element_set_state(pipeline, GST_STATE_NULL);
    gst_object_unref(sink);
    gst_object_unref(pipeline);
    return equal != 100;
}
