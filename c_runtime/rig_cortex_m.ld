/* For rig_port_cortex_m.c. The sizes are the MPS2's. */
MEMORY
{
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw)   : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(rig_on_reset)

SECTIONS
{
    .text : {
        LONG(ORIGIN(RAM) + LENGTH(RAM))
        KEEP(*(.vectors))
        *(.text*)
        *(.rodata*)
    } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH

    .data : ALIGN(4) {
        rig_data_start = .;
        *(.data*)
        . = ALIGN(4);
        rig_data_end = .;
    } > RAM AT > FLASH
    rig_data_image = LOADADDR(.data);

    .bss (NOLOAD) : ALIGN(4) {
        rig_zeros_start = .;
        *(.bss*)
        *(COMMON)
        . = ALIGN(4);
        rig_zeros_end = .;
    } > RAM
}
