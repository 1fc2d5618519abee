// NCCL as the network between cards.
#pragma once

#include "device/network.h"

extern const Network nccl_network;
