"""The plugin's declarations of the PJRT ABI, against what jaxlib passes."""

import json
from pathlib import Path

WITH_LAYOUTS_OF_THEIR_OWN = {
    "Buffer_CopyToMemory",
    "Buffer_ToHostBuffer",
    "Client_BufferFromHostBuffer",
    "Client_Compile",
    "Client_Create",
    "Client_LookupDevice",
    "CopyToDeviceStream_AddChunk",
    "DeviceDescription_Attributes",
    "Device_GetAttributes",
    "Device_MemoryStats",
    "Error_ForEachPayload",
    "Event_OnReady",
    "Executable_DeserializeAndLoad",
    "Executable_OptimizedProgram",
    "Executable_OutputMemoryKinds",
    "LoadedExecutable_Execute",
    "Plugin_Attributes",
}


def test_every_slot_answers_and_takes_what_jaxlib_passes(python):
    script = Path(__file__).with_name("abi_probe.py").read_text()
    report = json.loads(python(script, TROUPE_PLATFORM="cpu", TROUPE_DEVICE_COUNT="2").stdout)
    assert report["slots"] == 135
    assert len(report["ours"]) + len(report["refused"]) == 133

    # jaxlib's sizes leave out the padding at a struct's end.
    theirs = {name: (size + 7) // 8 * 8 for name, size in report["theirs"].items()}
    assert set(theirs) >= WITH_LAYOUTS_OF_THEIR_OWN
    # JAX 0.11 has one more statistic, which the plugin marks as unset.
    assert theirs.pop("Device_MemoryStats") - report["ours"]["Device_MemoryStats"] in {0, 16}
    # Versions after the plugin's end with options for loading, which it does not read.
    assert theirs.pop("Executable_DeserializeAndLoad") - report["ours"]["Executable_DeserializeAndLoad"] == 8
    assert theirs == {name: report["ours"][name] for name in theirs}
