// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* The PCI link: an ivshmem-doorbell device whose peer is weftd, on this virtual machine's host. */

#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/module.h>
#include <linux/pci.h>

#include "device.h"
#include "link.h"

#define IVSHMEM_DEVICE_ID 0x1110
#define IVSHMEM_BAR_REGISTERS 0
#define IVSHMEM_BAR_MEMORY 2
#define IVSHMEM_DOORBELL 0x0c
#define IVSHMEM_DOORBELL_PEER_SHIFT 16

/**
 * struct weft_pci - a PCI link
 * @link: the common part, whose control area is the start of BAR2
 * @registers: BAR0
 * @base: the physical address of BAR2
 * @peer: the firmware's ivshmem peer id
 */
struct weft_pci {
	struct weft_link link;
	void __iomem *registers;
	phys_addr_t base;
	u16 peer;
};

static struct weft_pci *to_weft_pci(struct weft_link *link)
{
	return container_of(link, struct weft_pci, link);
}

static void weft_pci_ring_doorbell(struct weft_link *link)
{
	struct weft_pci *pci = to_weft_pci(link);

	writel((u32)pci->peer << IVSHMEM_DOORBELL_PEER_SHIFT, pci->registers + IVSHMEM_DOORBELL);
}

static unsigned long weft_pci_pfn(struct weft_link *link, u64 address)
{
	return PHYS_PFN(to_weft_pci(link)->base + address);
}

static void weft_pci_write(struct weft_link *link, u64 address, const void *data, size_t size)
{
	memcpy((void *)link->control + address, data, size);
}

static const struct weft_link_ops weft_pci_ops = {
	.ring_doorbell = weft_pci_ring_doorbell,
	.pfn = weft_pci_pfn,
	.write = weft_pci_write,
};

static irqreturn_t weft_pci_interrupt(int irq, void *wdev)
{
	weft_device_service(wdev);
	return IRQ_HANDLED;
}

static int weft_pci_map(struct weft_pci *pci, struct pci_dev *pdev)
{
	resource_size_t size = pci_resource_len(pdev, IVSHMEM_BAR_MEMORY);
	struct weft_link_control *control;
	u32 version;
	int err;

	/* All ivshmem devices have the same ids, so leave quietly if this one is not ours. */
	if (!pdev->msix_cap || size <= WEFT_LINK_HEAP_OFFSET)
		return -ENODEV;

	err = pcim_enable_device(pdev);
	if (err)
		return err;
	pci->base = pci_resource_start(pdev, IVSHMEM_BAR_MEMORY);
	if (!devm_request_mem_region(&pdev->dev, pci->base, size, KBUILD_MODNAME))
		return -EBUSY;
	/* The BAR is the host's RAM. Mapping it whole also sets the cache mode for user space. */
	control = devm_memremap(&pdev->dev, pci->base, size, MEMREMAP_WB);
	if (IS_ERR(control))
		return PTR_ERR(control);

	if (READ_ONCE(control->firmware.magic) != WEFT_LINK_MAGIC)
		return -ENODEV;
	version = READ_ONCE(control->firmware.version);
	if (version != WEFT_LINK_VERSION) {
		pci_err(pdev, WEFT_VERSION_MISMATCH, version, WEFT_LINK_VERSION);
		return -EPROTO;
	}

	if (pci_resource_len(pdev, IVSHMEM_BAR_REGISTERS) < IVSHMEM_DOORBELL + sizeof(u32))
		return -ENODEV;
	pci->registers = devm_ioremap_resource(&pdev->dev, &pdev->resource[IVSHMEM_BAR_REGISTERS]);
	if (IS_ERR(pci->registers))
		return PTR_ERR(pci->registers);

	pci->peer = READ_ONCE(control->firmware.peer);
	pci->link = (struct weft_link){
		.ops = &weft_pci_ops,
		.type = DRM_WEFT_LINK_PCI,
		.control = control,
		.heap_size = size - WEFT_LINK_HEAP_OFFSET,
	};
	return 0;
}

static int weft_pci_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct weft_device *wdev;
	struct weft_pci *pci;
	int err;

	pci = devm_kzalloc(&pdev->dev, sizeof(*pci), GFP_KERNEL);
	if (!pci)
		return -ENOMEM;
	err = weft_pci_map(pci, pdev);
	if (err)
		return err;

	wdev = weft_device_create(&pdev->dev, &pci->link);
	if (IS_ERR(wdev))
		return PTR_ERR(wdev);
	pci_set_drvdata(pdev, wdev);

	/* An MSI-X interrupt is a write by the device. */
	pci_set_master(pdev);
	err = pci_alloc_irq_vectors(pdev, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return err;
	err = devm_request_threaded_irq(&pdev->dev, pci_irq_vector(pdev, 0), NULL,
					weft_pci_interrupt, IRQF_ONESHOT, KBUILD_MODNAME, wdev);
	if (err)
		return err;

	return weft_device_register(wdev);
}

static void weft_pci_remove(struct pci_dev *pdev)
{
	weft_device_unplug(pci_get_drvdata(pdev));
}

static const struct pci_device_id weft_pci_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, IVSHMEM_DEVICE_ID) },
	{},
};
MODULE_DEVICE_TABLE(pci, weft_pci_ids);

static struct pci_driver weft_pci_driver = {
	.name = KBUILD_MODNAME,
	.id_table = weft_pci_ids,
	.probe = weft_pci_probe,
	.remove = weft_pci_remove,
};

int __init weft_pci_register(void)
{
	return pci_register_driver(&weft_pci_driver);
}

void weft_pci_unregister(void)
{
	pci_unregister_driver(&weft_pci_driver);
}
