# Prepares a new host: its name, SSH without passwords, and the keys that may log in.
#
#   install_prefix             Where the files go; default /. Under any other prefix nothing uses root or a service.
#   bootstrap_hostname         The host's name; default its name in the inventory.
#   bootstrap_authorized_keys  Public keys that may log in as the login user, besides its own; default none.
#   bootstrap_packages         Packages to install; default none.
- name: Bootstrap
  hosts: all
  gather_facts: false
  become: "{{ system_wide }}"
  vars:
    prefix: "{{ install_prefix | default('/') | regex_replace('/+$', '') }}"
    system_wide: "{{ prefix == '' }}"
    host_name: "{{ bootstrap_hostname | default(inventory_hostname) }}"

  tasks:
    - name: Learn the login user
      ansible.builtin.command: id -un
      become: false
      register: login
      changed_when: false
      check_mode: false

    - name: Create the folders
      ansible.builtin.file:
        path: "{{ prefix }}/etc/ssh/{{ item }}"
        state: directory
        mode: "0755"
      loop: [sshd_config.d, authorized_keys.d]

    - name: Record the host's name
      ansible.builtin.copy:
        dest: "{{ prefix }}/etc/hostname"
        content: "{{ host_name }}\n"
        mode: "0644"

    - name: Take the name now
      ansible.builtin.hostname:
        name: "{{ host_name }}"
      when: system_wide

    - name: Install the packages
      ansible.builtin.package:
        name: "{{ bootstrap_packages }}"
      when: system_wide and bootstrap_packages | default([]) | length > 0

    # A file of its own, so that a key that leaves the list is revoked and the key in use never is.
    - name: Authorize the keys
      ansible.builtin.copy:
        dest: "{{ prefix }}/etc/ssh/authorized_keys.d/{{ login.stdout }}"
        content: |
          # Managed by Pinion.
          {% for key in bootstrap_authorized_keys | default([]) %}
          {{ key }}
          {% endfor %}
        mode: "0644"

    - name: Allow logins by key only
      ansible.builtin.copy:
        dest: "{{ prefix }}/etc/ssh/sshd_config.d/10-pinion.conf"
        content: |
          PasswordAuthentication no
          KbdInteractiveAuthentication no
          PermitRootLogin prohibit-password
          AuthorizedKeysFile .ssh/authorized_keys /etc/ssh/authorized_keys.d/%u
        mode: "0644"
        validate: "{{ '/usr/sbin/sshd -t -f %s' if system_wide else omit }}"
      notify: Reload sshd

  handlers:
    - name: Reload sshd
      # The unit is ssh on Debian and sshd elsewhere; a pattern matches whichever is running.
      ansible.builtin.command: systemctl try-reload-or-restart ss[h].service ss[h]d.service
      changed_when: true
      when: system_wide
