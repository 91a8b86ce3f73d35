// What CUDA 13 took out of cudaDeviceProp, read as an attribute of the device that the structure describes.
#pragma once

#include <cuda_runtime.h>

#include <cstdio>

// Like the field of a structure that could not be filled, it is 0 if there is no such device.
inline int cuda_device_attribute(const cudaDeviceProp& properties, cudaDeviceAttr attribute) {
  char bus[32];
  std::snprintf(bus, sizeof bus, "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID,
                properties.pciDeviceID);
  int device = 0, value = 0;
  if (cudaDeviceGetByPCIBusId(&device, bus) == cudaSuccess) cudaDeviceGetAttribute(&value, attribute, device);
  return value;
}

inline int cuda_device_attribute(const cudaDeviceProp* properties, cudaDeviceAttr attribute) {
  return cuda_device_attribute(*properties, attribute);
}
